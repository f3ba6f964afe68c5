// SARIF 2.1.0: one result for each stack over its limit, and one for each cause.
#include <llvm/ADT/StringExtras.h>

#include <set>

#include "checker/report/fold.h"
#include "checker/report/formats.h"
#include "checker/report/json_stream.h"
#include "checker/report/text_parts.h"
#include "checker/support/names.h"
#include "checker/support/text.h"
#include "checker/support/version.h"

namespace stackcheck {
namespace {

using llvm::json::Array;
using llvm::json::Object;

// Code scanning services refuse files far larger than this makes.
constexpr size_t kMostResults = 5000;
constexpr size_t kMostSteps = 200;
constexpr std::string_view kOverRule = "over";

// Braces mark placeholders, and "[text](target)" is a link even in plain text.
Object message(std::string_view text) {
  const bool linkLike = text.find("](") != std::string_view::npos;
  std::string escaped;
  for (const char c : text) {
    if (c == '{' || c == '}') escaped += c;
    if (linkLike && (c == '[' || c == ']' || c == '\\')) escaped += '\\';
    escaped += c;
  }
  return Object{{"text", std::move(escaped)}};
}

std::string uri(std::string_view path) {
  std::string text = path.starts_with('/') ? "file://" : "";
  for (const char c : path) {
    if (llvm::isAlnum(c) || llvm::StringRef("/-._~").contains(c)) {
      text += c;
    } else {
      text += "%" + llvm::toHex(llvm::StringRef(&c, 1));
    }
  }
  return text;
}

class SarifReport {
 public:
  SarifReport(JsonStream& json, const Subject& subject) : json_(json), subject_(subject) {}

  void writeRun() {
    json_.attribute("tool", Object{{"driver", Object{{"name", "stackcheck"},
                                                     {"version", jsonText(version())},
                                                     {"rules", rules()}}}});
    size_t count = 0;
    json_.attributeArray("results", [&] {
      for (const size_t stack : subject_.stacksWorstFirst()) {
        const bool over = subject_.result.stacks[stack].verdict == Verdict::Over;
        if (over && count++ < kMostResults) json_.value(overflow(stack));
      }
      for (const Cause& cause : subject_.result.causes) {
        if (count++ < kMostResults) json_.value(unknown(cause));
      }
    });
    json_.attributeObject("properties", [&] {
      json_.attribute("verdict", jsonText(verdictName(subject_.result.verdict)));
      if (count > kMostResults) json_.attribute("omittedResults", count - kMostResults);
      jsonTexts(json_, "assumptions", subject_.program.assumptions);
    });
  }

 private:
  Array rules() const {
    const auto rule = [](std::string_view id, const std::string& description) {
      return Object{{"id", jsonText(id)}, {"shortDescription", message(description)}};
    };
    std::set<CauseKind> kinds;
    for (const Cause& cause : subject_.result.causes) kinds.insert(cause.kind);
    Array rules;
    rules.push_back(rule(kOverRule, "A chain of calls can overrun its stack"));
    for (const CauseKind kind : kinds) {
      const std::string name(causeKindName(kind));
      rules.push_back(rule(name, "A stack has no bound (" + name + ")"));
    }
    return rules;
  }

  // With no line to point at, the location is the input itself.
  Object location(const SourceLocation& source, FunctionId function) const {
    Object physical{
        {"artifactLocation", Object{{"uri", uri(source ? source.file : subject_.program.name)}}}};
    if (source) physical["region"] = Object{{"startLine", source.line}};
    Object location{{"physicalLocation", std::move(physical)}};
    if (function != kNoFunction) {
      const std::string& symbol = subject_.program.functions[function].name;
      location["logicalLocations"] =
          Array{Object{{"fullyQualifiedName", jsonText(demangle(symbol))},
                       {"decoratedName", jsonText(symbol)},
                       {"kind", "function"}}};
    }
    return location;
  }

  static Object result(std::string_view rule, const std::string& text, Object location) {
    return Object{{"ruleId", jsonText(rule)},
                  {"level", "error"},
                  {"message", message(text)},
                  {"locations", Array{std::move(location)}}};
  }

  Array codeFlows(const Chain& chain) const {
    Array steps;
    Bytes total = 0;
    for (const Step& step : chain) {
      total = addBytes(total, step.bytes);
      Object at = location(subject_.locate(step), step.function);
      at["message"] = message(subject_.stepName(step) + ": " + counted(step.bytes, "byte") + ", " +
                              std::to_string(total) + " in all");
      steps.push_back(Object{{"location", std::move(at)}, {"nestingLevel", steps.size()}});
    }
    return Array{Object{{"threadFlows", Array{Object{{"locations", std::move(steps)}}}}}};
  }

  Object overflow(size_t stack) const {
    const Chain chain = foldChain(subject_.result.stacks[stack].chain, kMostSteps);
    const Step first = chain.empty() ? Step{} : chain.front();
    Object found = result(kOverRule, subject_.stackSentence(stack) + ".",
                          location(subject_.locate(first), first.function));
    if (!chain.empty()) found["codeFlows"] = codeFlows(chain);
    return found;
  }

  Object unknown(const Cause& cause) const {
    std::string text = "No bound: " + subject_.causeSentence(cause) + ".";
    if (!cause.rule.empty()) {
      text += " Answer this in stackcheck.toml:\n" + llvm::join(ruleLines(cause), "\n");
    }
    return result(causeKindName(cause.kind), text,
                  location(subject_.locate(cause), cause.function));
  }

  JsonStream& json_;
  const Subject& subject_;
};

}  // namespace

void writeSarif(Output& out, const Subject& subject) {
  JsonStream json(out, /*IndentSize=*/1);
  json.object([&] {
    json.attribute("$schema",
                   "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
                   "sarif-schema-2.1.0.json");
    json.attribute("version", "2.1.0");
    json.attributeArray("runs",
                        [&] { json.object([&] { SarifReport(json, subject).writeRun(); }); });
  });
  out << '\n';
}

}  // namespace stackcheck
