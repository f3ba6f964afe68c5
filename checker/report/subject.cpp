#include "checker/report/subject.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "checker/support/names.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

std::map<FunctionId, Step> findCallsOutside(const Program& program) {
  std::map<FunctionId, Step> calls;
  std::vector<bool> seen(program.targetSets.size());
  for (FunctionId id = 0; id < program.functions.size(); ++id) {
    for (const auto& [index, call] : llvm::enumerate(program.functions[id].calls)) {
      const Step step = {.function = id, .call = index};
      const auto note = [&](FunctionId target) {
        if (program.functions[target].external) calls.try_emplace(target, step);
      };
      if (!call.indirect()) note(call.target);
      if (call.targets == kNoTargetSet || seen[call.targets]) continue;
      seen[call.targets] = true;
      std::ranges::for_each(program.targetSets[call.targets].functions, note);
    }
  }
  return calls;
}

}  // namespace

std::string_view verdictName(Verdict verdict) {
  constexpr std::array kNames = {"fits", "no-limit", "unproven", "over"};
  static_assert(kNames.size() == static_cast<size_t>(Verdict::Over) + 1);
  return kNames[static_cast<size_t>(verdict)];
}

std::string place(const SourceLocation& location) {
  constexpr size_t kLongestFileName = 60;
  if (!location) return "";
  return shortened(baseName(location.file), kLongestFileName) + ":" + std::to_string(location.line);
}

std::optional<Bytes> Subject::room(size_t stack) const {
  const std::optional<Bytes>& limit = program.stacks[stack].limit;
  if (!limit) return std::nullopt;
  return *limit - result.stacks[stack].known;
}

std::vector<size_t> Subject::stacksWorstFirst() const {
  const auto rank = [&](size_t index) {
    const StackResult& stack = result.stacks[index];
    // A stack with no limit is no failure, and says less than one that fits.
    constexpr std::array kOrder = {2, 3, 1, 0};
    return std::tuple(kOrder[static_cast<size_t>(stack.verdict)], room(index).value_or(kMostBytes),
                      -stack.known, index);
  };
  std::vector<size_t> order(result.stacks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, rank);
  return order;
}

const CallSite* Subject::callOf(const Step& step) const {
  if (step.function == kNoFunction || !step.call) return nullptr;
  return &program.functions[step.function].calls[*step.call];
}

Address Subject::addressOf(const Step& step) const {
  const CallSite* call = callOf(step);
  return call != nullptr ? call->address : program.functions[step.function].address;
}

SourceLocation Subject::locate(const Step& step) const {
  if (step.function == kNoFunction || program.functions[step.function].external) return {};
  return sources.locate(addressOf(step));
}

SourceLocation Subject::locate(const Cause& cause) const {
  if (cause.function == kNoFunction && cause.address == 0) return {};
  return sources.locate(cause.address);
}

std::string Subject::placeOf(const Cause& cause) const {
  const std::string line = place(locate(cause));
  if (cause.function == kNoFunction) return line;
  if (!program.functions[cause.function].external) {
    return line.empty() ? "at " + hex(cause.address) : line;
  }
  if (callsOutside.empty()) callsOutside = findCallsOutside(program);
  const auto call = callsOutside.find(cause.function);
  if (call == callsOutside.end()) return "";
  const std::string from = place(locate(call->second));
  return "called by " + functionName(call->second.function) + (from.empty() ? "" : " at " + from);
}

std::string Subject::functionName(FunctionId function) const {
  return shortName(program.functions[function].name);
}

std::string Subject::stackName(size_t stack) const { return shortName(program.stacks[stack].name); }

std::string Subject::stepName(const Step& step) const {
  const std::string name =
      step.function == kNoFunction ? printable(step.label) : functionName(step.function);
  return step.levels > 1 ? name + " (" + counted(step.levels, "level") + ")" : name;
}

std::string Subject::summary() const {
  constexpr size_t kLongestTrait = 60;
  int64_t functions = 0;
  int64_t indirect = 0;
  int64_t resolved = 0;
  for (const Function& function : program.functions) {
    functions += !function.external;
    std::vector<Address> open;
    for (const Cause& cause : function.causes) {
      if (cause.kind == CauseKind::Indirect) open.push_back(cause.address);
    }
    std::ranges::sort(open);
    for (const CallSite& call : function.calls) {
      const bool hasSet = call.targets != kNoTargetSet;
      // A call that is assumed to check the stack is listed with the assumptions.
      if (!call.indirect() ||
          (hasSet && program.targetSets[call.targets].method == Method::Assumed)) {
        continue;
      }
      ++indirect;
      resolved += hasSet && !std::ranges::binary_search(open, call.address);
    }
  }
  std::string text;
  for (const std::string& trait : program.traits) {
    text += shortened(trait, kLongestTrait) + (&trait == &program.traits.back() ? ". " : ", ");
  }
  text += counted(functions, "function");
  if (indirect != 0) {
    text += ", " + std::to_string(resolved) + " of " + counted(indirect, "indirect call");
    text += " resolved";
  }
  return text + ".";
}

std::string Subject::stackSentence(size_t index) const {
  const Stack& stack = program.stacks[index];
  const StackResult& judged = result.stacks[index];
  const std::string name = stackName(index);
  const std::string bytes = counted(judged.known, "byte");
  if (judged.verdict == Verdict::Unproven) return name + " has no bound";
  if (!stack.limit) return name + " uses at most " + bytes;
  constexpr size_t kLongestSource = 200;
  const std::string source = stack.limitSource.empty()
                                 ? ""
                                 : " (from " + shortened(stack.limitSource, kLongestSource) + ")";
  if (judged.verdict == Verdict::Fits) {
    return name + " uses at most " + bytes + ", " + std::to_string(*room(index)) +
           " under its limit" + source;
  }
  return name + " can use " + bytes + (judged.bounded ? ", " : " or more, ") +
         std::to_string(-*room(index)) + " over its limit" + source;
}

std::string Subject::causeSentence(const Cause& cause) const {
  constexpr size_t kLongestMessage = 400;
  const std::string message = shortened(cause.message, kLongestMessage);
  return cause.function == kNoFunction ? message : functionName(cause.function) + " " + message;
}

}  // namespace stackcheck
