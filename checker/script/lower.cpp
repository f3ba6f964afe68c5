#include "checker/script/lower.h"

#include <algorithm>
#include <utility>

namespace stackcheck {
namespace {

constexpr Bytes kGoLimit = 800;
// Go's table dates from a limit of 128, and its first nosplit frame is padded by the difference.
constexpr Bytes kTablePadding = kGoLimit - 128;

Function lowerFunction(const ScriptFunction& source, std::span<const ScriptCall> calls, Bytes size,
                       const GoArchitecture& architecture) {
  const bool leaf = std::ranges::all_of(calls, &ScriptCall::tail);
  Function function{.name = std::string(source.name),
                    .address = source.line,
                    .frame = architecture.frame(size, leaf)};
  if (!source.nosplit && !architecture.skipsCheck(function.frame, leaf)) {
    function.checkCost = architecture.callPush;
  }
  function.calls.reserve(calls.size());
  for (const ScriptCall& call : calls) {
    function.calls.push_back(
        {.address = source.line,
         .depth = call.tail ? 0 : addBytes(function.frame, architecture.callPush),
         .target = call.target,
         .targets = call.target == kNoFunction ? 0 : kNoTargetSet,
         .tail = call.tail});
  }
  return function;
}

// A chain begins at `start`, and at each nosplit function that a reachable splitting one calls.
std::vector<FunctionId> chainStarts(const Program& program) {
  std::vector<FunctionId> starts{0};
  std::vector<FunctionId> pending{0};
  std::vector<bool> reached(program.functions.size());
  std::vector<bool> isStart(program.functions.size());
  reached[0] = isStart[0] = true;
  while (!pending.empty()) {
    const Function& caller = program.functions[pending.back()];
    pending.pop_back();
    for (const CallSite& call : caller.calls) {
      if (call.indirect()) continue;
      if (caller.checkCost && !program.functions[call.target].checkCost && !isStart[call.target]) {
        isStart[call.target] = true;
        starts.push_back(call.target);
      }
      if (!reached[call.target]) pending.push_back(call.target);
      reached[call.target] = true;
    }
  }
  return starts;
}

}  // namespace

std::optional<Program> lowerCase(const ScriptCase& scriptCase, const GoArchitecture& architecture,
                                 std::optional<Bytes> limit) {
  if (std::ranges::any_of(scriptCase.functions, [&](const ScriptFunction& function) {
        return function.size % architecture.wordSize == 4;
      })) {
    return std::nullopt;
  }
  if (scriptCase.limit) limit = scriptCase.limit;
  Bytes padding = limit ? 0 : kTablePadding;

  Program program;
  program.functions.reserve(scriptCase.functions.size() + 1);
  for (const ScriptFunction& source : scriptCase.functions) {
    const Bytes size = addBytes(source.size, source.nosplit ? std::exchange(padding, 0) : 0);
    program.functions.push_back(
        lowerFunction(source, scriptCase.callsOf(source), size, architecture));
  }
  program.targetSets.push_back(
      {{static_cast<FunctionId>(program.functions.size())}, Method::Assumed});
  program.functions.push_back({.name = "(indirect)", .checkCost = architecture.callPush});

  const Bytes whole = limit.value_or(kGoLimit);
  std::string source = "a nosplit limit of " + std::to_string(whole);
  if (architecture.reserved != 0) source += ", less " + std::to_string(architecture.reserved);
  for (const FunctionId start : chainStarts(program)) {
    program.stacks.push_back(
        {program.functions[start].name, start, whole - architecture.reserved, source});
  }
  return program;
}

}  // namespace stackcheck
