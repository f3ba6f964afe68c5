#include "checker/script/judge.h"

#include <re2/re2.h>

#include "checker/report/text_parts.h"
#include "checker/script/lower.h"
#include "checker/solve/solve.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

constexpr size_t kMostSteps = 20;
constexpr size_t kMostCycles = 4;

class ScriptLines : public SourceMap {
 public:
  explicit ScriptLines(std::string file) : file_(std::move(file)) {}
  SourceLocation locate(Address line) const override {
    return {file_, static_cast<uint32_t>(line)};
  }

 private:
  std::string file_;
};

std::string explainWorst(const Script& script, const Program& program, const Result& result) {
  const ScriptLines lines(script.file);
  const Subject subject{program, result, lines};
  const size_t worst = subject.stacksWorstFirst().front();
  const StackResult& stack = result.stacks[worst];
  Page page(/*coloured=*/false);
  if (stack.bounded) {
    page.line(subject.stackSentence(worst) + ":");
    addChain(page, subject, stack.chain, {.mostSteps = kMostSteps});
  } else {
    addCauses(page, subject, subject.stackName(worst) + " has no bound", stack.causes,
              {.mostCauses = kMostCycles});
  }
  return page.text();
}

std::string boundText(std::optional<Bytes> bound) {
  return bound ? "a bound of " + std::to_string(*bound) : "no bound";
}

void compareBounds(const ScriptCase& scriptCase, const GoArchitecture& architecture,
                   Judgement& judgement) {
  for (const ExpectedBound& expected : scriptCase.bounds) {
    const std::optional<Bytes> bound = judgement.bounds[expected.function];
    if (!expected.architectures.holdsOn(architecture) || bound == expected.bound) continue;
    judgement.faults.push_back(std::string(scriptCase.functions[expected.function].name) + " has " +
                               boundText(bound) + ", but should have " + boundText(expected.bound));
  }
}

}  // namespace

Judgement judgeCase(const Script& script, const ScriptCase& scriptCase,
                    const GoArchitecture& architecture, std::optional<Bytes> limit, bool explain) {
  const std::optional<Program> program = lowerCase(scriptCase, architecture, limit);
  if (!program) return {};
  const Result result = solve(*program);
  const bool rejected = result.verdict != Verdict::Fits;

  Judgement judgement{rejected ? CaseResult::Reject : CaseResult::Accept};
  judgement.bounds.reserve(scriptCase.functions.size());
  for (const FunctionResult& function :
       std::span(result.functions).first(scriptCase.functions.size())) {
    judgement.bounds.push_back(ifKnown(function.bounded, function.known));
  }
  if (rejected != scriptCase.rejectedOn(architecture)) {
    judgement.faults.emplace_back(rejected ? "rejected, but should be accepted"
                                           : "accepted, but should be rejected");
  }
  compareBounds(scriptCase, architecture, judgement);
  if (explain || !judgement.faults.empty() || !scriptCase.messages.empty()) {
    judgement.report = explainWorst(script, *program, result);
  }
  for (const auto& message : scriptCase.messages) {
    if (rejected && !RE2::PartialMatch(judgement.report, *message)) {
      judgement.faults.push_back("the message doesn't match " + printable(message->pattern()));
    }
  }
  return judgement;
}

}  // namespace stackcheck
