// Finds a growing cycle, takes out the function on it that breaks the most, and looks again.
#include "checker/solve/cycles.h"

#include <algorithm>
#include <deque>

namespace stackcheck {
namespace {

// Edges searched in all. Past that, a component gets just one cause.
constexpr size_t kMostWork = 1'000'000;
constexpr size_t kBreaksTried = 4;

}  // namespace

CycleFinder::CycleFinder(const Program& program, const CallGraph& graph)
    : program_(program),
      graph_(graph),
      finder_(graph),
      inside_(graph.nodes.size()),
      seen_(graph.nodes.size()),
      reachedBy_(graph.nodes.size()),
      callers_(graph.nodes.size()) {}

std::vector<Cause> CycleFinder::explain(Nodes component) {
  std::deque<std::vector<NodeId>> tangles;
  const auto addGrowing = [&](const Components& parts) {
    for (uint32_t index = parts.size(); index-- > 0;) {
      const Nodes part = parts[index];
      if (finder_.grows(part)) tangles.emplace_back(part.begin(), part.end());
    }
  };
  addGrowing(finder_.findUnstated(component));

  std::vector<Cause> causes;
  for (; !tangles.empty() && (causes.empty() || work_ < kMostWork); tangles.pop_front()) {
    const Nodes tangle = tangles.front();
    inside_.assign(tangle);
    Cycle cycle = shortestCycle(growingEdge(tangle));
    startAtBestBreak(cycle, tangle);
    causes.push_back(describe(cycle));
    addGrowing(without(tangle, cycle.front().from));
  }
  return causes;
}

// A function that calls itself comes first, since only its own depth can bound it.
CycleFinder::Link CycleFinder::growingEdge(Nodes tangle) const {
  Link first;
  for (const NodeId node : tangle) {
    for (const EdgeId id : graph_.edgesOf(node)) {
      const CallGraph::Edge& edge = graph_.edges[id];
      if (!edge.grows || !inside_.contains(edge.to)) continue;
      if (edge.to == node) return {node, id};
      if (first.from == kNoNode) first = {node, id};
    }
  }
  return first;
}

CycleFinder::Cycle CycleFinder::shortestCycle(Link growing) {
  std::vector<NodeId> queue{graph_.edges[growing.edge].to};
  seen_.assign(queue);
  reachedBy_[queue.front()] = growing;
  for (size_t next = 0; !seen_.contains(growing.from); ++next) {
    const NodeId node = queue[next];
    for (const EdgeId edge : graph_.edgesOf(node)) {
      const NodeId to = graph_.edges[edge].to;
      if (!inside_.contains(to) || !seen_.insert(to)) continue;
      reachedBy_[to] = {node, edge};
      queue.push_back(to);
    }
  }
  Cycle cycle{reachedBy_[growing.from]};
  while (cycle.back().from != growing.from) cycle.push_back(reachedBy_[cycle.back().from]);
  std::ranges::reverse(cycle);
  return cycle;
}

// A function that breaks every cycle lies on this one too, and tends to have many calls in and out.
void CycleFinder::startAtBestBreak(Cycle& cycle, Nodes tangle) {
  for (const NodeId node : tangle) callers_[node] = 0;
  for (const NodeId node : tangle) {
    for (const EdgeId edge : graph_.edgesOf(node)) ++callers_[graph_.edges[edge].to];
  }
  std::vector<std::pair<int64_t, size_t>> ranking;  // minus the paths through it, its index
  for (size_t index = 0; index < cycle.size(); ++index) {
    const NodeId node = cycle[index].from;
    if (graph_.nodes[node].function == kNoFunction) continue;
    int64_t callees = 0;
    for (const EdgeId edge : graph_.edgesOf(node)) {
      callees += inside_.contains(graph_.edges[edge].to) ? 1 : 0;
    }
    ranking.emplace_back(-callees * callers_[node], index);
  }
  std::ranges::sort(ranking);
  size_t best = ranking.front().second;
  for (const auto& [paths, index] : ranking | std::views::take(kBreaksTried)) {
    if (work_ < kMostWork && !finder_.anyGrows(without(tangle, cycle[index].from))) {
      best = index;
      break;
    }
  }
  std::ranges::rotate(cycle, cycle.begin() + static_cast<ptrdiff_t>(best));
}

Components CycleFinder::without(Nodes tangle, NodeId removed) {
  std::vector<NodeId> rest;
  for (const NodeId node : tangle) {
    work_ += 1 + graph_.edgesOf(node).size();
    if (graph_.nodes[node].function != graph_.nodes[removed].function) rest.push_back(node);
  }
  return finder_.find(rest);
}

Cause CycleFinder::describe(const Cycle& cycle) const {
  Cause cause{.kind = CauseKind::Recursion, .function = graph_.nodes[cycle.front().from].function};
  cause.address =
      program_.functions[cause.function].calls[graph_.edges[cycle.front().edge].call].address;
  for (const Link& link : cycle) {
    const FunctionId function = graph_.nodes[link.from].function;
    if (function != kNoFunction) cause.cycle.push_back(function);
    cause.bytesPerLevel = addBytes(cause.bytesPerLevel, graph_.edges[link.edge].depth);
  }
  const size_t size = cause.cycle.size();
  cause.message = size == 1 ? "calls itself"
                            : "calls itself in a cycle of " + std::to_string(size) + " functions";
  cause.message += ", " + std::to_string(cause.bytesPerLevel) + " bytes a level";
  return cause;
}

}  // namespace stackcheck
