// The call graph for Graphviz. Layout takes minutes beyond a few hundred nodes, so the graph holds
// the worst chains and then what lies nearest to them.
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Support/raw_ostream.h>

#include <map>

#include "checker/report/fold.h"
#include "checker/report/formats.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

constexpr size_t kMostStacks = 20;
constexpr size_t kMostSteps = 40;
constexpr size_t kMostFunctions = 300;
constexpr size_t kMostEdges = 800;
constexpr std::string_view kHighlight = R"(color="#c62828", penwidth=2.5)";

// Graphviz expands both backslash escapes and HTML entities in a label.
std::string label(const std::vector<std::string>& lines) {
  std::string text = "label=\"";
  for (const std::string& line : lines) {
    if (&line != &lines.front()) text += "\\n";
    for (const char c : line) {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
      if (c == '&') text += "amp;";
    }
  }
  return text + '"';
}

std::string nodeOf(FunctionId function) { return "f" + std::to_string(function); }

class DotGraph {
 public:
  DotGraph(Output& out, const Subject& subject) : out_(out), subject_(subject) {}

  void write() {
    out_ << "digraph stackcheck {\n"
            "  rankdir=LR; labelloc=t; fontname=\"sans-serif\";\n"
            "  node [shape=box, fontname=\"sans-serif\", fontsize=10];\n"
            "  edge [color=gray50, fontname=\"sans-serif\", fontsize=9];\n";
    const std::vector<size_t> order = subject_.stacksWorstFirst();
    cut_ = order.size() > kMostStacks;
    for (const size_t stack : llvm::ArrayRef(order).take_front(kMostStacks)) addStack(stack);
    const size_t onChains = functions_.size();
    for (size_t i = 0; i < functions_.size(); ++i) addCallees(functions_[i]);
    for (size_t i = 0; i < functions_.size(); ++i) writeFunction(functions_[i], i < onChains);
    for (const auto& [ends, attributes] : edges_) {
      out_ << "  " << ends.first << " -> " << ends.second << " [" << attributes << "];\n";
    }
    out_ << "  "
         << label(
                {printable(subject_.program.name) + ": " + subject_.summary(),
                 std::string("Worst chains are red. An edge shows the bytes in use at its call.") +
                     (cut_ ? " Only the calls nearest to them are drawn." : "")})
         << ";\n}\n";
  }

 private:
  void addStack(size_t stack) {
    std::string previous = "s" + std::to_string(stack);
    out_ << "  " << previous << " [" << label({subject_.stackSentence(stack)})
         << ", shape=note, style=filled, fillcolor=gray92];\n";
    const Step* caller = nullptr;
    const Chain chain = foldChain(subject_.result.stacks[stack].chain, kMostSteps);
    for (const Step& step : chain) {
      std::string node = step.function == kNoFunction ? addLabel(step) : nodeOf(step.function);
      if (step.function != kNoFunction) functions_.insert(step.function);
      const CallSite* call = caller != nullptr ? subject_.callOf(*caller) : nullptr;
      edges_[{previous, node}] =
          (call != nullptr ? describe(*call) : "style=dotted") + ", " + std::string(kHighlight);
      previous = std::move(node);
      caller = &step;
    }
  }

  std::string addLabel(const Step& step) {
    std::string node = "l" + std::to_string(labels_++);
    out_ << "  " << node << " [" << label({subject_.stepName(step), counted(step.bytes, "byte")})
         << ", style=rounded, " << kHighlight << "];\n";
    return node;
  }

  static std::string describe(const CallSite& call) {
    return label({std::to_string(call.depth)}) + (call.indirect() ? ", style=dashed" : "");
  }

  bool full() {
    cut_ |= edges_.size() >= kMostEdges;
    return edges_.size() >= kMostEdges;
  }

  void addEdge(FunctionId caller, const CallSite& call, FunctionId callee) {
    if (functions_.size() >= kMostFunctions && !functions_.contains(callee)) {
      cut_ = true;
      return;
    }
    functions_.insert(callee);
    edges_.insert({{nodeOf(caller), nodeOf(callee)}, describe(call)});
  }

  void addCallees(FunctionId caller) {
    std::vector<CallSite> calls = subject_.program.functions[caller].calls;
    // Of several calls to one function, the deepest is drawn.
    std::ranges::stable_sort(calls, std::greater(), &CallSite::depth);
    for (const CallSite& call : calls) {
      if (!call.indirect() && !full()) addEdge(caller, call, call.target);
      if (call.targets == kNoTargetSet) continue;
      const llvm::ArrayRef targets = subject_.program.targetSets[call.targets].functions;
      for (const FunctionId target : targets.take_front(kMostFunctions)) {
        if (!full()) addEdge(caller, call, target);
      }
    }
  }

  void writeFunction(FunctionId id, bool onChain) {
    const Function& function = subject_.program.functions[id];
    const FunctionResult& judged = subject_.result.functions[id];
    out_ << "  " << nodeOf(id) << " ["
         << label({subject_.functionName(id),
                   "frame " + (function.frameKnown() ? std::to_string(function.frame) : "?") +
                       ", bound " + (judged.bounded ? std::to_string(judged.known) : "?")});
    if (onChain) out_ << ", " << kHighlight;
    if (!function.causes.empty()) out_ << R"(, style=filled, fillcolor="#ffe9a8")";
    out_ << "];\n";
  }

  using Ends = std::pair<std::string, std::string>;

  Output& out_;
  const Subject& subject_;
  llvm::SetVector<FunctionId> functions_;
  llvm::MapVector<Ends, std::string, std::map<Ends, unsigned>> edges_;
  size_t labels_ = 0;
  bool cut_ = false;
};

}  // namespace

void writeDot(Output& out, const Subject& subject) { DotGraph(out, subject).write(); }

}  // namespace stackcheck
