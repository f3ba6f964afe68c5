#include "checker/platform/call_graph.h"

#include <llvm/ADT/STLExtras.h>

#include "checker/support/names.h"

namespace stackcheck {

FunctionId functionPointedTo(const Image& image, const Program& program, Address pointer) {
  return program.functionAt(image.target.machine == Machine::Arm ? pointer & ~Address{1} : pointer);
}

bool hasName(const Function& function, std::string_view name) {
  const auto matches = [&](std::string_view symbol) {
    return !name.empty() && symbol.starts_with(name) && withoutCloneSuffix(symbol) == name;
  };
  return matches(function.name) || llvm::any_of(function.aliases, matches);
}

FunctionId functionNamed(const Program& program, std::string_view name) {
  const std::vector<FunctionId> found = functionsNamed(program, {&name, 1});
  return found.empty() ? kNoFunction : found.front();
}

std::vector<FunctionId> functionsNamed(const Program& program,
                                       std::span<const std::string_view> names) {
  std::vector<FunctionId> found;
  for (const auto& [id, function] : llvm::enumerate(program.functions)) {
    if (llvm::any_of(names, std::bind_front(hasName, std::cref(function)))) found.push_back(id);
  }
  return found;
}

std::vector<bool> calledFunctions(const Program& program) {
  std::vector<bool> called(program.functions.size());
  std::vector<bool> used(program.targetSets.size());
  for (const auto& [id, function] : llvm::enumerate(program.functions)) {
    for (const CallSite& call : function.calls) {
      if (!call.indirect() && call.target != id) called[call.target] = true;
      if (call.targets != kNoTargetSet) used[call.targets] = true;
    }
  }
  for (const auto& [index, set] : llvm::enumerate(program.targetSets)) {
    if (!used[index]) continue;
    for (const FunctionId id : set.functions) called[id] = true;
  }
  return called;
}

std::vector<bool> tracedToCalls(const Program& program) {
  std::vector<bool> traced(program.functions.size());
  for (const TargetSet& set : program.targetSets) {
    if (set.method == Method::AddressTaken) continue;
    for (const FunctionId id : set.functions) traced[id] = true;
  }
  return traced;
}

std::vector<bool> functionsReaching(const Program& program,
                                    const std::function<bool(const Function&)>& test) {
  // Target sets are nodes too, numbered after the functions.
  const size_t count = program.functions.size();
  std::vector<std::vector<size_t>> callers(count + program.targetSets.size());
  std::vector<bool> reaches(callers.size());
  std::vector<size_t> work;
  const auto mark = [&](size_t node) {
    if (!reaches[node]) work.push_back(node);
    reaches[node] = true;
  };
  for (const auto& [id, function] : llvm::enumerate(program.functions)) {
    if (test(function)) mark(id);
    for (const CallSite& call : function.calls) {
      if (!call.indirect()) callers[call.target].push_back(id);
      if (call.targets != kNoTargetSet) callers[count + call.targets].push_back(id);
    }
  }
  for (const auto& [index, set] : llvm::enumerate(program.targetSets)) {
    for (const FunctionId id : set.functions) callers[id].push_back(count + index);
  }
  for (size_t next = 0; next < work.size(); ++next) llvm::for_each(callers[work[next]], mark);
  reaches.resize(count);
  return reaches;
}

void dropIndirectCalls(Function& function, const std::function<bool(const CallSite&)>& test) {
  std::erase_if(function.calls, [&](const CallSite& call) {
    if (!call.indirect() || !test(call)) return false;
    std::erase_if(function.causes, [&](const Cause& cause) {
      return cause.kind == CauseKind::Indirect && cause.address == call.address;
    });
    return true;
  });
}

}  // namespace stackcheck
