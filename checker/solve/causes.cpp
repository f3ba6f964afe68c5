#include "checker/solve/causes.h"

#include <unordered_set>

namespace stackcheck {
namespace {

// Edges searched and causes listed, over all stacks.
constexpr size_t kMostWork = 3'000'000;
constexpr size_t kFewCauses = 3;

}  // namespace

CauseCollector::CauseCollector(const Program& program, const CallGraph& graph, const Bounds& bounds,
                               Nodes roots, std::vector<Cause>& causes)
    : program_(program),
      graph_(graph),
      bounds_(bounds),
      causes_(causes),
      ofFunction_(program.functions.size()),
      seen_(graph.nodes.size()) {
  for (const NodeId node : unboundedBelow(roots)) {
    if (graph.nodes[node].hasCause) listOwn(graph.nodes[node].function);
    const Nodes recursion = bounds.openRecursionOf(node);
    if (!recursion.empty() && recursion.front() == node) listCycles(recursion);
  }
  work_ = 0;
}

std::vector<NodeId> CauseCollector::unboundedBelow(Nodes roots) {
  std::vector<NodeId> nodes;
  seen_.assign({});
  const auto reach = [&](NodeId node) {
    ++work_;
    if (!bounds_.bounded(node) && seen_.insert(node)) nodes.push_back(node);
  };
  std::ranges::for_each(roots, reach);
  for (size_t next = 0; next < nodes.size(); ++next) {
    for (const EdgeId edge : graph_.edgesOf(nodes[next])) reach(graph_.edges[edge].to);
  }
  return nodes;
}

void CauseCollector::listOwn(FunctionId id) {
  Range& range = ofFunction_[id];
  if (range.count != 0) return;
  const Function& function = program_.functions[id];
  range.first = static_cast<uint32_t>(causes_.size());
  causes_.insert(causes_.end(), function.causes.begin(), function.causes.end());
  // A call with no targets must never count as zero, even if its cause was lost on the way here.
  for (const CallSite& call : function.calls) {
    if (function.causes.empty() && call.indirect() && call.targets == kNoTargetSet) {
      causes_.push_back(
          {CauseKind::Indirect, id, call.address, "makes a call with unknown targets"});
    }
  }
  range.count = static_cast<uint32_t>(causes_.size()) - range.first;
  for (Cause& cause : std::span(causes_).subspan(range.first)) {
    if (cause.function == kNoFunction) cause.function = id;
  }
}

void CauseCollector::listCycles(Nodes recursion) {
  if (!cycles_) cycles_.emplace(program_, graph_);
  for (Cause& cause : cycles_->explain(recursion)) {
    const auto [found, added] = cycleAt_.try_emplace(cause.function, causes_.size());
    if (added) causes_.push_back(std::move(cause));
    ofRecursion_[recursion.front()].push_back(found->second);
  }
}

void CauseCollector::addCausesAt(NodeId node, size_t most, std::vector<uint32_t>& indexes) const {
  if (graph_.nodes[node].hasCause) {
    const Range range = ofFunction_[graph_.nodes[node].function];
    for (uint32_t index = 0; index < range.count && index < most; ++index) {
      indexes.push_back(range.first + index);
    }
  }
  const Nodes recursion = bounds_.openRecursionOf(node);
  if (recursion.empty() || recursion.front() != node) return;
  const std::vector<uint32_t>& cycles = ofRecursion_.at(node);
  std::ranges::copy_n(cycles.begin(), static_cast<ptrdiff_t>(std::min(cycles.size(), most)),
                      std::back_inserter(indexes));
}

std::vector<uint32_t> CauseCollector::below(Nodes roots) {
  std::vector<uint32_t> indexes;
  if (work_ < kMostWork) {
    for (const NodeId node : unboundedBelow(roots)) addCausesAt(node, causes_.size(), indexes);
    work_ += indexes.size();
  } else {
    for (const NodeId root : roots) {
      if (!bounds_.bounded(root)) addCausesAt(bounds_.culprit(root), kFewCauses, indexes);
    }
  }
  // Copies of a function, and roots with one culprit, give the same causes.
  if (roots.size() > 1 || !program_.neverChains.empty()) {
    std::unordered_set<uint32_t> listed;
    std::erase_if(indexes, [&](uint32_t index) { return !listed.insert(index).second; });
  }
  return indexes;
}

}  // namespace stackcheck
