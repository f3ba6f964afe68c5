// The JSON report, as docs/report.schema.json describes it. Each function takes one line, so that
// grep and diff work on a saved report.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

#include <charconv>

#include "checker/report/formats.h"
#include "checker/report/json_stream.h"

namespace stackcheck {
namespace {

// For each target set, its place in "target_sets", or nothing if calls spell it out.
std::vector<std::optional<size_t>> numberSharedSets(const Program& program) {
  constexpr size_t kMostAlwaysSpelt = 32;
  constexpr size_t kMostRepeated = 4096;
  std::vector<size_t> uses(program.targetSets.size());
  for (const Function& function : program.functions) {
    for (const CallSite& call : function.calls) {
      if (call.targets != kNoTargetSet) ++uses[call.targets];
    }
  }
  std::vector<std::optional<size_t>> numbers(uses.size());
  for (size_t set = 0, next = 0; set < uses.size(); ++set) {
    const size_t size = program.targetSets[set].functions.size();
    if (size > kMostAlwaysSpelt && uses[set] * size > kMostRepeated) numbers[set] = next++;
  }
  return numbers;
}

// Calls are most of a large report and hold nothing to escape, so they bypass the JSON writer.
void writeAddress(Output& out, Address address) {
  std::array<char, 20> text = {'"', '0', 'x'};
  char* end = std::to_chars(&text[3], &text.back(), address, 16).ptr;
  *end++ = '"';
  out.write(text.data(), end - text.data());
}

class JsonReport {
 public:
  explicit JsonReport(const Subject& subject)
      : subject_(subject), program_(subject.program), sharedSets_(numberSharedSets(program_)) {}

  void write(JsonStream& json) const {
    json.attribute("schema", kJsonSchema);
    json.attribute("verdict", jsonText(verdictName(subject_.result.verdict)));
    json.attribute("input", jsonText(program_.name));
    jsonTexts(json, "traits", program_.traits);
    jsonList(json, "stacks", llvm::seq(program_.stacks.size()),
             [&](size_t stack) { json.object([&] { writeStack(json, stack); }); });
    writeCauses(json, subject_.result.causes);
    writeLines(json, "functions", llvm::seq(program_.functions.size()), &JsonReport::writeFunction);
    writeLines(json, "target_sets",
               llvm::make_filter_range(llvm::seq(sharedSets_.size()),
                                       [&](size_t set) { return sharedSets_[set].has_value(); }),
               &JsonReport::writeSet);
    jsonTexts(json, "assumptions", program_.assumptions);
    jsonTexts(json, "notes", program_.notes);
  }

 private:
  // An array of objects, each on one line.
  template <class Items, class Member>
  void writeLines(JsonStream& json, const char* key, const Items& items, Member member) const {
    jsonList(json, key, items, [&](const auto& item) {
      json.rawValue([&](Output& out) {
        JsonStream line(out);
        line.object([&] { (this->*member)(line, item); });
      });
    });
  }

  llvm::json::Value nameOf(FunctionId function) const {
    return function == kNoFunction ? nullptr : jsonText(program_.functions[function].name);
  }

  static void writeLocation(JsonStream& json, const SourceLocation& location) {
    json.attribute("file", location ? jsonText(location.file) : nullptr);
    json.attribute("line", ifKnown(location.line != 0, location.line));
  }

  void writeStack(JsonStream& json, size_t index) const {
    const Stack& stack = program_.stacks[index];
    const StackResult& judged = subject_.result.stacks[index];
    json.attribute("name", jsonText(stack.name));
    json.attribute("entry", nameOf(stack.entry));
    json.attribute("verdict", jsonText(verdictName(judged.verdict)));
    json.attribute("limit", stack.limit);
    if (stack.limit) json.attribute("limit_source", jsonText(stack.limitSource));
    json.attribute("bound", ifKnown(judged.bounded, judged.known));
    json.attribute("known", judged.known);
    writeLines(json, "chain", judged.chain, &JsonReport::writeStep);
    if (!judged.returningChain.empty()) {
      writeLines(json, "returning_chain", judged.returningChain, &JsonReport::writeStep);
    }
    if (!judged.shares.empty()) writeLines(json, "shares", judged.shares, &JsonReport::writeShare);
    writeStackCauses(json, judged.causes);
  }

  // Each of a library's thousands of stacks may reach thousands of causes.
  void writeStackCauses(JsonStream& json, llvm::ArrayRef<uint32_t> causes) const {
    constexpr size_t kMostInAll = 100'000;
    constexpr size_t kLeastEach = 4;
    const auto shown = causes.take_front(std::max(kLeastEach, kMostInAll / program_.stacks.size()));
    writeCauses(json, llvm::map_range(shown, [&](uint32_t index) -> const Cause& {
                  return subject_.result.causes[index];
                }));
    if (shown.size() < causes.size()) json.attribute("more_causes", causes.size() - shown.size());
  }

  void writeStep(JsonStream& json, const Step& step) const {
    const bool added = step.function == kNoFunction;
    json.attribute("function", added ? jsonText(step.label) : nameOf(step.function));
    json.attribute("bytes", step.bytes);
    if (step.levels > 1) json.attribute("levels", step.levels);
    json.attribute("address", added ? llvm::json::Value(nullptr)
                                    : hex(program_.functions[step.function].address));
    writeLocation(json, subject_.locate(step));
  }

  void writeShare(JsonStream& json, const Share& share) const {
    json.attribute("handler", nameOf(share.handler));
    json.attribute("bound", ifKnown(share.bounded, share.known));
    json.attribute("known", share.known);
    json.attribute("counted", share.counted);
  }

  template <class Causes>
  void writeCauses(JsonStream& json, const Causes& causes) const {
    writeLines(json, "causes", causes, &JsonReport::writeReachedCause);
  }

  void writeCause(JsonStream& json, const Cause& cause, FunctionId function) const {
    json.attribute("kind", jsonText(causeKindName(cause.kind)));
    json.attribute("function", nameOf(function));
    json.attribute("address", hex(cause.address));
    json.attribute("message", jsonText(cause.message));
  }

  void writeReachedCause(JsonStream& json, const Cause& cause) const {
    writeCause(json, cause, cause.function);
    writeLocation(json, subject_.locate(cause));
    if (!cause.cycle.empty()) {
      jsonList(json, "cycle", cause.cycle, [&](FunctionId member) { json.value(nameOf(member)); });
      json.attribute("bytes_per_level", cause.bytesPerLevel);
    }
    if (!cause.rule.empty()) json.attribute("rule", jsonText(cause.rule));
  }

  void writeFunction(JsonStream& json, size_t id) const {
    const Function& function = program_.functions[id];
    const FunctionResult& judged = subject_.result.functions[id];
    json.attribute("name", jsonText(function.name));
    jsonTexts(json, "aliases", function.aliases);
    json.attribute("address", hex(function.address));
    json.attribute("size", function.size);
    json.attribute("frame", ifKnown(function.frameKnown(), function.frame));
    json.attribute("bound", ifKnown(judged.bounded, judged.known));
    json.attribute("known", judged.known);
    if (!function.file.empty()) json.attribute("file", jsonText(function.file));
    if (function.external) json.attribute("external", true);
    if (function.fragment) json.attribute("fragment", true);
    if (function.checkCost) json.attribute("checks_stack", true);
    if (!function.returns) json.attribute("returns", false);
    jsonList(json, "calls", function.calls, [&](const CallSite& call) {
      json.rawValue([&](Output& out) { writeCall(out, call); });
    });
    if (function.causes.empty()) return;
    jsonList(json, "causes", function.causes,
             [&](const Cause& cause) { json.object([&] { writeCause(json, cause, id); }); });
  }

  void writeTargets(Output& out, llvm::ArrayRef<FunctionId> targets) const {
    out << '[';
    llvm::interleave(
        targets, out, [&](FunctionId id) { writeAddress(out, program_.functions[id].address); },
        ",");
    out << ']';
  }

  void writeCall(Output& out, const CallSite& call) const {
    out << R"({"address":)";
    writeAddress(out, call.address);
    out << R"(,"kind":")" << (call.indirect() ? "indirect" : call.tail ? "tail" : "direct");
    out << R"(","depth":)" << call.depth;
    if (call.onNewStack) out << R"(,"new_stack":true)";
    if (!call.indirect()) {
      writeTargets(out << R"(,"targets":)", call.target);
    } else if (call.targets == kNoTargetSet) {
      out << R"(,"method":"unresolved","targets":[])";
    } else {
      const TargetSet& set = program_.targetSets[call.targets];
      out << R"(,"method":")" << methodName(set.method) << '"';
      if (const auto number = sharedSets_[call.targets]) {
        out << R"(,"target_set":)" << *number;
      } else {
        writeTargets(out << R"(,"targets":)", set.functions);
      }
    }
    out << '}';
  }

  void writeSet(JsonStream& json, size_t set) const {
    json.attributeBegin("targets");
    json.rawValue([&](Output& out) { writeTargets(out, program_.targetSets[set].functions); });
    json.attributeEnd();
  }

  const Subject& subject_;
  const Program& program_;
  std::vector<std::optional<size_t>> sharedSets_;
};

}  // namespace

void writeJson(Output& out, const Subject& subject) {
  JsonStream json(out, /*IndentSize=*/1);
  json.object([&] { JsonReport(subject).write(json); });
  out << '\n';
}

}  // namespace stackcheck
