#include <algorithm>

#include "checker/cli/commands.h"
#include "checker/policy/function_names.h"
#include "checker/policy/suggest.h"
#include "checker/report/fold.h"
#include "checker/report/why.h"
#include "checker/solve/solve.h"
#include "checker/support/error.h"

namespace stackcheck {
namespace {

// Of a function's clones, the deepest. A stack's name stands for its entry.
FunctionId find(const std::string& name, const FunctionNames& names, const Analysis& analysis) {
  const Program& program = analysis.program;
  const FunctionNames::Match match = names.find(name);
  if (!match.functions.empty() && !match.ambiguous) {
    return std::ranges::max(match.functions, {},
                            [&](FunctionId id) { return analysis.result.functions[id].known; });
  }
  const auto stack = std::ranges::find(program.stacks, name, &Stack::name);
  if (match.functions.empty() && stack != program.stacks.end() && stack->entry != kNoFunction) {
    return stack->entry;
  }
  throw InputError(program.name, names.complaint(name, match));
}

// Another chain may be nearly as deep, so only solving again tells what a frame is worth.
Saving savingOf(FunctionId id, Bytes known, Program& program) {
  Function& function = program.functions[id];
  const Function original = function;
  for (CallSite& call : function.calls) {
    if (!call.onNewStack) call.depth -= std::max<Bytes>(0, std::min(call.depth, function.frame));
  }
  function.frame = 0;
  StackResult shrunk = std::move(solve(program).stacks.front());
  function = original;
  return {id, known - shrunk.known, std::move(shrunk.chain)};
}

std::vector<Saving> savingsOf(const StackResult& stack, Program& program) {
  constexpr size_t kMostFrames = 5;
  std::vector<Saving> savings;
  for (const size_t step : largestSteps(stack.chain, kMostFrames)) {
    const FunctionId id = stack.chain[step].function;
    if (program.functions[id].frame > 0 &&
        std::ranges::count(savings, id, &Saving::function) == 0) {
      savings.push_back(savingOf(id, stack.known, program));
    }
  }
  return savings;
}

}  // namespace

int runWhy(const std::string& function, const CheckOptions& options) {
  Analysis analysis = analyseWithProgress(options);
  Program& program = analysis.program;
  // The machine matters only for the Thumb bit, which addresses in reports don't have.
  const FunctionNames names(program, *analysis.sources, Machine::X86_64);
  const FunctionId id = find(function, names, analysis);
  program.stacks = {{program.functions[id].name, id, options.request.limit, "--limit"}};
  analysis.result = solve(program);
  suggestRules(program, *analysis.sources, names, analysis.result.causes);

  writeOutput(options.output, [&](Output& out) {
    if (options.format != Format::Text) return writeReport(out, analysis, options.format);
    writeWhy(out, subjectOf(analysis), savingsOf(analysis.result.stacks.front(), program),
             lengthOf(options.all));
  });
  return exitStatus(analysis.result.verdict);
}

}  // namespace stackcheck
