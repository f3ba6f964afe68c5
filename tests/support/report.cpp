#include "tests/support/report.h"

#include <llvm/Support/JSON.h>

#include <algorithm>
#include <set>
#include <stdexcept>

namespace stackcheck::test {
namespace {

using llvm::json::Object;
using llvm::json::Value;

std::string text(const Object& object, const char* key) {
  return object.getString(key).value_or("").str();
}

std::string asText(const Value& value) { return value.getAsString().value().str(); }

uint64_t asAddress(const Value& value) { return std::stoull(asText(value), nullptr, 16); }

template <class Read>
auto list(const Object& object, const char* key, Read read) {
  std::vector<decltype(read(Value(nullptr)))> items;
  if (const auto* array = object.getArray(key)) {
    for (const Value& item : *array) items.push_back(read(item));
  }
  return items;
}

ReportedCause readCause(const Value& value) {
  const Object& cause = *value.getAsObject();
  return {text(cause, "kind"), text(cause, "function"), asAddress(*cause.get("address")),
          text(cause, "message"), text(cause, "rule")};
}

ReportedStack readStack(const Value& value) {
  const Object& stack = *value.getAsObject();
  return {
      text(stack, "name"),
      text(stack, "entry"),
      text(stack, "verdict"),
      stack.getInteger("limit"),
      text(stack, "limit_source"),
      stack.getInteger("bound"),
      stack.getInteger("known").value(),
      list(stack, "chain", [](const Value& step) { return text(*step.getAsObject(), "function"); }),
      list(stack, "causes", readCause)};
}

ReportedFunction readFunction(const Object& function, const Object& report) {
  const auto readCall = [&](const Value& value) {
    const Object& call = *value.getAsObject();
    const auto set = call.getInteger("target_set");
    const Object& holder = set ? *(*report.getArray("target_sets"))[*set].getAsObject() : call;
    return ReportedCall{asAddress(*call.get("address")), text(call, "kind"), text(call, "method"),
                        call.getInteger("depth").value(), list(holder, "targets", asAddress)};
  };
  return {text(function, "name"),
          list(function, "aliases", asText),
          asAddress(*function.get("address")),
          function.getInteger("frame"),
          function.getInteger("bound"),
          list(function, "calls", readCall),
          list(function, "causes", readCause),
          function.getBoolean("fragment").value_or(false),
          static_cast<uint64_t>(function.getInteger("size").value_or(0))};
}

}  // namespace

const ReportedFunction& JsonReport::function(std::string_view name) const {
  for (const ReportedFunction& function : functions) {
    if (function.name == name || std::ranges::count(function.aliases, name) != 0) return function;
  }
  throw std::runtime_error("the report has no function " + std::string(name));
}

const ReportedStack& JsonReport::stack(std::string_view name) const {
  auto found = std::ranges::find(stacks, name, &ReportedStack::name);
  if (found == stacks.end()) found = std::ranges::find(stacks, name, &ReportedStack::entry);
  if (found == stacks.end())
    throw std::runtime_error("the report has no stack " + std::string(name));
  return *found;
}

std::vector<std::string> JsonReport::callees(std::string_view name, std::string_view kind) const {
  std::set<uint64_t> targets;
  for (const ReportedCall& call : function(name).calls) {
    if (kind.empty() || call.kind == kind) targets.insert(call.targets.begin(), call.targets.end());
  }
  std::multiset<std::string> names;
  for (const ReportedFunction& function : functions) {
    if (targets.contains(function.address)) names.insert(function.name);
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> JsonReport::causes() const {
  std::set<std::string> found;
  for (const ReportedStack& stack : stacks) {
    for (const ReportedCause& cause : stack.causes) found.insert(cause.kind + " " + cause.function);
  }
  return {found.begin(), found.end()};
}

JsonReport parseReport(std::string_view json) {
  auto value = llvm::json::parse(json);
  if (!value) throw std::runtime_error(llvm::toString(value.takeError()));
  const Object& report = *value->getAsObject();
  return {
      0,
      text(report, "verdict"),
      list(report, "stacks", readStack),
      list(report, "functions",
           [&](const Value& function) { return readFunction(*function.getAsObject(), report); }),
      list(report, "assumptions", asText),
      list(report, "notes", asText)};
}

JsonReport check(const Workspace& workspace, const std::string& arguments) {
  const Outcome outcome = workspace.run("stackcheck " + arguments + " --format json");
  if (outcome.status > 1) throw std::runtime_error("stackcheck " + arguments + "\n" + outcome.err);
  JsonReport report = parseReport(outcome.out);
  report.status = outcome.status;
  return report;
}

}  // namespace stackcheck::test
