#include "checker/analysis/stacks.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/SetVector.h>

#include "checker/platform/call_graph.h"
#include "checker/policy/apply.h"
#include "checker/support/error.h"

namespace stackcheck {
namespace {

void addStack(Program& program, FunctionId id) {
  program.stacks.push_back({.name = program.functions[id].name, .entry = id});
}

FunctionId mainOf(const Image& image, const Program& program) {
  if (const Symbol* symbol = image.symbolNamed("main")) {
    const FunctionId id = program.functionAt(symbol->address);
    if (id != kNoFunction && !program.functions[id].external) return id;
  }
  return image.entry ? functionPointedTo(image, program, *image.entry) : kNoFunction;
}

std::vector<size_t> stacksFor(const std::string& name, const FunctionNames& names,
                              Program& program) {
  if (auto stacks = stacksNamed(program, name); !stacks.empty()) {
    // A library may have several functions of that name.
    if (stacks.size() == 1 || !names.find(name).ambiguous) return stacks;
  }
  const FunctionNames::Match match = names.find(name);
  if (match.functions.empty() || match.ambiguous) throw InputError(names.complaint(name, match));
  return stacksStartingIn(program, match.functions);
}

}  // namespace

void addDefaultStacks(const Image& image, Program& program) {
  if (image.kind == ImageKind::Executable) {
    if (const FunctionId id = mainOf(image, program); id != kNoFunction) {
      return addStack(program, id);
    }
  }
  const std::vector<bool> called = calledFunctions(program);
  for (const auto& [id, function] : llvm::enumerate(program.functions)) {
    if (!function.external && !function.fragment && (function.exported || !called[id])) {
      addStack(program, id);
    }
  }
  if (!program.stacks.empty()) return;
  // Functions that only call each other.
  for (const auto& [id, function] : llvm::enumerate(program.functions)) {
    if (!function.external && !function.fragment) addStack(program, id);
  }
}

std::vector<size_t> chooseStacks(const Request& request, const FunctionNames& names,
                                 Program& program) {
  llvm::SetVector<size_t, std::vector<size_t>> chosen;
  std::vector<std::pair<size_t, Bytes>> limits;
  for (const Request::Entry& entry : request.entries) {
    try {
      for (const size_t index : stacksFor(entry.name, names, program)) {
        chosen.insert(index);
        if (entry.limit) limits.emplace_back(index, *entry.limit);
      }
    } catch (const InputError& error) {
      throw InputError(program.name, std::string("--entry: ") + error.what());
    }
  }
  std::vector<size_t> indexes = chosen.takeVector();
  if (request.entries.empty()) llvm::append_range(indexes, llvm::seq(program.stacks.size()));
  if (indexes.empty()) throw InputError(program.name, "has no code to check");
  if (request.limit) {
    for (const size_t index : indexes) stateLimit(program.stacks[index], *request.limit, "--limit");
  }
  // Of two limits for one stack, the lower is stated last.
  llvm::sort(limits, std::greater());
  for (const auto& [index, limit] : limits) stateLimit(program.stacks[index], limit, "--entry");
  return indexes;
}

}  // namespace stackcheck
