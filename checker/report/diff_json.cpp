#include <array>

#include "checker/report/diff.h"
#include "checker/report/json_stream.h"

namespace stackcheck {
namespace {

llvm::json::Value sideOf(const std::optional<StackChange::Side>& side) {
  if (!side) return nullptr;
  return llvm::json::Object{{"verdict", jsonText(verdictName(side->verdict))},
                            {"limit", side->limit},
                            {"bound", ifKnown(side->bounded, side->known)},
                            {"known", side->known}};
}

void writeContribution(JsonStream& json, const Contribution& part) {
  constexpr std::array kReasons = {"resized", "new-call", "joined", "left"};
  json.attribute("function", jsonText(part.name));
  json.attribute("reason", kReasons[part.reason]);
  json.attribute("old", part.before);
  json.attribute("new", part.after);
  if (part.reason == Contribution::NewCall) json.attribute("caller", jsonText(part.caller));
}

void writeStack(JsonStream& json, const StackChange& change, const DiffStyle& style) {
  json.attribute("name", jsonText(change.name));
  json.attribute("old", sideOf(change.before));
  json.attribute("new", sideOf(change.after));
  if (style.mostGrowth) json.attribute("exceeds", change.exceeds(*style.mostGrowth));
  jsonList(json, "changes", change.contributions,
           [&](const Contribution& part) { json.object([&] { writeContribution(json, part); }); });
  jsonTexts(json, "new_causes", change.newCauses);
}

}  // namespace

void writeDiffJson(Output& out, const Comparison& comparison, const DiffStyle& style) {
  JsonStream json(out, /*IndentSize=*/1);
  json.object([&] {
    json.attribute("schema", kJsonSchema);
    jsonList(json, "stacks", comparison.stacks, [&](const StackChange& change) {
      json.object([&] { writeStack(json, change, style); });
    });
    json.attribute("unchanged_stacks", comparison.unchangedStacks);
    jsonList(json, "frames", comparison.frames, [&](const FrameChange& change) {
      json.value(llvm::json::Object{
          {"function", jsonText(change.name)}, {"old", change.before}, {"new", change.after}});
    });
  });
  out << '\n';
}

}  // namespace stackcheck
