#include "checker/platform/nesting.h"

#include <llvm/ADT/STLExtras.h>

#include "checker/platform/call_graph.h"
#include "checker/policy/rules.h"
#include "checker/support/error.h"

namespace stackcheck {

std::vector<Layer> takeLevels(const Program& program, const Statements& statements,
                              const std::set<FunctionId>& known, std::vector<Addition>& handlers) {
  std::vector<Layer> layers;
  std::set<FunctionId> placed;
  for (const Statements::Level& level : statements.levels) {
    for (const FunctionId id : level.handlers) {
      if (!level.place.empty() && !known.contains(id) &&
          llvm::none_of(level.handlers, [&](FunctionId other) {
            return known.contains(other) &&
                   hasName(program.functions[id], program.functions[other].name);
          })) {
        throw InputError(level.place, program.functions[id].name + " is no interrupt handler");
      }
    }
    Layer layer;
    for (const Addition& addition : handlers) {
      if (llvm::is_contained(level.handlers, addition.handler)) layer.additions.push_back(addition);
    }
    placed.insert(level.handlers.begin(), level.handlers.end());
    if (!layer.additions.empty()) layers.push_back(std::move(layer));
  }
  std::erase_if(handlers, [&](const Addition& other) { return placed.contains(other.handler); });
  return layers;
}

Statements::Thread threadOf(const Statements& statements, size_t stack) {
  Statements::Thread all{stack};
  for (const Statements::Thread& thread : statements.threads) {
    if (thread.stack != stack) continue;
    all.context = std::max(all.context, thread.context);
    all.interrupts |= thread.interrupts;
  }
  return all;
}

void askAboutInterrupts(Stack& stack, Cause cause, std::string_view key) {
  constexpr std::string_view kHeader = "[interrupts]\n";
  const std::string question = std::string(key) + " = \"" + std::string(kUnanswered) + "\"\n";
  cause.rule = kHeader;
  for (const Cause& other : stack.causes) {
    if (other.rule.starts_with(kHeader)) cause.rule = other.rule;
  }
  if (cause.rule.find(question) == std::string::npos) cause.rule += question;
  for (Cause& other : stack.causes) {
    if (other.rule.starts_with(kHeader)) other.rule = cause.rule;
  }
  stack.causes.push_back(std::move(cause));
}

}  // namespace stackcheck
