#include "checker/report/why.h"

#include <llvm/Support/raw_ostream.h>

#include <algorithm>
#include <set>

#include "checker/report/text_parts.h"
#include "checker/support/names.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

constexpr size_t kMostNames = 4;
constexpr size_t kLongestName = 60;

std::string_view evidence(Method method) {
  switch (method) {
    case Method::Table:
      return "read from a constant table";
    case Method::Flow:
      return "whose address can flow to this call";
    case Method::Type:
      return "whose address can flow to this call and whose type matches";
    case Method::AddressTaken:
      return "whose address is taken anywhere";
    case Method::Resolver:
      return "that an IFUNC resolver can choose";
    case Method::Policy:
      return "stated by a rule";
    case Method::Assumed:
      return "assumed to check the stack";
  }
  return "";
}

class Explanation {
 public:
  Explanation(const Subject& subject, const std::vector<Saving>& savings, Length length)
      : subject_(subject),
        stack_(subject.result.stacks.front()),
        savings_(savings),
        length_(length) {}

  void layOut(Page& page) const {
    const std::string name = subject_.stackName(0);
    const std::string bytes = counted(stack_.known, "byte");
    page.line(stack_.bounded ? subject_.stackSentence(0) + ":"
                             : "The deepest known chain below " + name + " takes " + bytes + ":",
              Colour::Bold);
    constexpr size_t kMostSteps = 30;
    addChain(page, subject_, stack_.chain,
             {most(kMostSteps), stack_.known, [&](const Step& step) { return details(step); }});
    addReturningChain(page, subject_, stack_, most(kMostSteps / 2));
    addSavings(page);
    if (stack_.causes.empty()) return;
    page.gap();
    addCauses(page, subject_, name + " has no bound", stack_.causes, {most(8), most(2), most(10)});
  }

 private:
  size_t most(size_t usual) const { return length_ == Length::Whole ? kNoMost : usual; }

  std::vector<std::string> details(const Step& step) const {
    std::vector<std::string> lines;
    if (step.function == kNoFunction) return lines;
    if (step.bytes > 0 && std::ranges::count(savings_, step.function, &Saving::function) != 0) {
      addLocals(lines, subject_.program.functions[step.function]);
    }
    const CallSite* call = subject_.callOf(step);
    if (call == nullptr) return lines;
    addInlined(lines, call->address);
    if (call->targets != kNoTargetSet)
      addTargets(lines, subject_.program.targetSets[call->targets]);
    return lines;
  }

  void addLocals(std::vector<std::string>& lines, const Function& function) const {
    // Smaller ones mostly live in registers, or are no news.
    constexpr Bytes kLeastSize = 16;
    for (const LocalVariable& local : subject_.sources.locals(function.address)) {
      if (local.size < kLeastSize || lines.size() >= most(kMostNames)) break;
      lines.push_back("local " + shortened(local.name, kLongestName) + ": " +
                      counted(local.size, "byte") + " (" + shortened(local.type, kLongestName) +
                      ")");
    }
  }

  void addInlined(std::vector<std::string>& lines, Address call) const {
    const std::vector<SourceLocation> frames = subject_.sources.inlinedAt(call);
    // Outermost first, as the chain runs. The last frame is the function itself.
    const size_t inlined = std::max<size_t>(frames.size(), 1) - 1;
    const size_t shown = std::min(inlined, most(kMostNames));
    for (size_t i = inlined; i > inlined - shown; --i) {
      lines.push_back("through " + shortName(frames[i - 1].function) + ", inlined at " +
                      place(frames[i]));
    }
    if (shown < inlined)
      lines.push_back("through " + counted(inlined - shown, "more inlined call"));
  }

  void addTargets(std::vector<std::string>& lines, const TargetSet& set) const {
    const auto known = [&](FunctionId id) { return subject_.result.functions[id].known; };
    std::vector<FunctionId> deepest(std::min(set.functions.size(), most(kMostNames)));
    std::ranges::partial_sort_copy(set.functions, deepest, std::greater(), known, known);
    std::vector<std::string> names;
    for (const FunctionId id : deepest) {
      names.push_back(subject_.functionName(id) + " (" +
                      atLeast(known(id), subject_.result.functions[id].bounded) + ")");
    }
    lines.push_back("may call " + counted(std::ssize(set.functions), "function") + " " +
                    std::string(evidence(set.method)) + (names.empty() ? "" : ":"));
    if (!names.empty()) lines.push_back("  " + listed(names, set.functions.size()));
  }

  // What stops a frame from saving its whole size.
  std::string obstacle(const Saving& saving) const {
    std::set<FunctionId> onChain;
    for (const Step& step : stack_.chain) onChain.insert(step.function);
    for (const Step& step : saving.next) {
      if (step.function == kNoFunction || onChain.contains(step.function)) continue;
      return "the chain through " + subject_.functionName(step.function) +
             (saving.drop == 0 ? " is as deep" : " is next");
    }
    const bool leaves = std::ranges::count(saving.next, saving.function, &Step::function) == 0;
    return leaves && !saving.next.empty()
               ? "the chain to " + subject_.stepName(saving.next.back()) + " is next"
               : "";
  }

  void addSavings(Page& page) const {
    if (savings_.empty()) return;
    std::vector<Row> rows = {{{"FRAME"}, {"SAVES"}}};
    for (Cell& cell : rows.front()) cell.colour = Colour::Dim;
    for (const Saving& saving : savings_) {
      const Bytes frame = subject_.program.functions[saving.function].frame;
      rows.push_back({{std::to_string(frame)},
                      {std::to_string(saving.drop), Colour::Bold},
                      {subject_.functionName(saving.function)},
                      {saving.drop < frame ? obstacle(saving) : "", Colour::Dim}});
    }
    page.gap();
    page.line("The most that shrinking one frame can save:", Colour::Bold);
    page.table(rows, "rrll", /*indent=*/2);
  }

  const Subject& subject_;
  const StackResult& stack_;
  const std::vector<Saving>& savings_;
  Length length_;
};

}  // namespace

void writeWhy(Output& out, const Subject& subject, const std::vector<Saving>& savings,
              Length length) {
  Page page(out.has_colors());
  Explanation(subject, savings, length).layOut(page);
  out << page.text();
}

}  // namespace stackcheck
