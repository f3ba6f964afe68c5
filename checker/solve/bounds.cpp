// Longest paths, one strongly connected component at a time, callees first.
//
// A component that doesn't grow is a single function or a loop of tail calls. One that grows is
// bounded if every growing cycle in it passes a function with a stated depth. A chain through it is
// then a series of hops from one stated function to the next, at most depth(s) of them from each s,
// and the last visit takes an exit in place of its hop. That sum is safe for any tangle, and
// ring.cpp does better where the hops come in a fixed order.
#include "checker/solve/bounds.h"

#include <map>
#include <queue>
#include <set>

namespace stackcheck {

Bounds::Bounds(const Program& program, const CallGraph& graph)
    : program_(program),
      graph_(graph),
      finder_(graph),
      componentOf_(graph.nodes.size()),
      known_(graph.nodes.size()),
      exits_(graph.nodes.size()),
      unsettled_(graph.nodes.size()) {
  // Searching from the entries first lists each recursion from the side where it is entered.
  std::vector<NodeId> roots;
  roots.reserve(program.stacks.size() + graph.nodes.size());
  for (const Stack& stack : program.stacks) {
    if (stack.entry != kNoFunction) roots.push_back(stack.entry);
  }
  for (NodeId node = 0; node < graph.nodes.size(); ++node) roots.push_back(node);
  components_ = finder_.find(roots);

  shapes_.resize(components_.size(), Shape::Plain);
  culprits_.resize(components_.size(), kNoNode);
  for (uint32_t component = 0; component < components_.size(); ++component) {
    for (const NodeId node : components_[component]) componentOf_[node] = component;
    solveComponent(component);
    findCulprit(component);
  }
}

Nodes Bounds::openRecursionOf(NodeId node) const {
  const uint32_t component = componentOf_[node];
  return shapes_[component] == Shape::OpenRecursion ? components_[component] : Nodes();
}

// Takes the best of `own` and each edge, where below(node) is what lies past that edge.
template <typename Below>
void Bounds::seed(NodeId node, Bytes own, Routes& routes, Below below) const {
  Route best{own};
  for (const EdgeId edge : graph_.edgesOf(node)) {
    const Bytes rest = below(graph_.edges[edge].to);
    if (rest == kNoRoute) continue;
    const Bytes bytes = addBytes(graph_.edges[edge].depth, rest);
    if (bytes > best.bytes) best = {bytes, edge};
  }
  routes[node] = best;
}

// Dijkstra's algorithm, backwards and deepest first. It is exact in a loop, whose edges never add
// depth. Elsewhere it still gives real routes that visit no node twice.
void Bounds::spread(Nodes nodes, Routes& routes) {
  if (nodes.size() < 2) return;
  unsettled_.assign(nodes);
  std::vector<std::tuple<NodeId, NodeId, EdgeId>> callers;  // to, from, edge
  std::priority_queue<std::pair<Bytes, NodeId>> queue;
  for (const NodeId node : nodes) {
    if (routes[node].bytes != kNoRoute) queue.emplace(routes[node].bytes, node);
    for (const EdgeId edge : graph_.edgesOf(node)) {
      const NodeId to = graph_.edges[edge].to;
      if (unsettled_.contains(to)) callers.emplace_back(to, node, edge);
    }
  }
  std::ranges::sort(callers);
  const auto callee = [](const auto& caller) { return std::get<0>(caller); };
  while (!queue.empty()) {
    const NodeId node = queue.top().second;
    queue.pop();
    if (!unsettled_.contains(node)) continue;
    unsettled_.erase(node);
    for (const auto& [to, from, edge] : std::ranges::equal_range(callers, node, {}, callee)) {
      const Bytes bytes = addBytes(graph_.edges[edge].depth, routes[node].bytes);
      if (!unsettled_.contains(from) || bytes <= routes[from].bytes) continue;
      routes[from] = {bytes, edge};
      queue.emplace(bytes, from);
    }
  }
}

void Bounds::solveComponent(uint32_t component) {
  const Nodes nodes = components_[component];
  for (const NodeId node : nodes) {
    seed(node, graph_.nodes[node].frame, exits_,
         [&](NodeId to) { return componentOf_[to] == component ? kNoRoute : known_[to]; });
  }
  if (!finder_.grows(nodes)) {
    spread(nodes, exits_);
    for (const NodeId node : nodes) known_[node] = exits_[node].bytes;
    return;
  }
  detours_.resize(graph_.nodes.size());
  const Components unstated = finder_.findUnstated(nodes);
  if (finder_.anyGrows(unstated)) {
    solveOpen(component);
  } else {
    solveStated(component, unstated);
  }
}

// The longest acyclic chain is NP-hard, so take the better of two: one that heads for the deepest
// way out, and one that follows the order of the search.
void Bounds::solveOpen(uint32_t component) {
  shapes_[component] = Shape::OpenRecursion;
  const Nodes nodes = components_[component];
  spread(nodes, exits_);
  for (const NodeId node : nodes | std::views::reverse) {
    seed(node, graph_.nodes[node].frame, detours_, [&](NodeId to) {
      return componentOf_[to] == component ? detours_[to].bytes : known_[to];
    });
    known_[node] = std::max(exits_[node].bytes, detours_[node].bytes);
  }
}

void Bounds::solveStated(uint32_t component, const Components& unstated) {
  shapes_[component] = Shape::StatedRecursion;
  const auto isStated = [&](NodeId node) { return graph_.nodes[node].hasStatedDepth; };
  const auto seedBoth = [&](NodeId node) {
    seed(node, graph_.nodes[node].frame, exits_, [&](NodeId to) {
      if (componentOf_[to] != component) return known_[to];
      return isStated(to) ? kNoRoute : exits_[to].bytes;
    });
    seed(node, kNoRoute, detours_, [&](NodeId to) {
      if (componentOf_[to] != component) return kNoRoute;
      return isStated(to) ? 0 : detours_[to].bytes;
    });
  };
  for (const NodeId node : components_[component]) exits_[node] = {};
  for (uint32_t part = 0; part < unstated.size(); ++part) {
    std::ranges::for_each(unstated[part], seedBoth);
    spread(unstated[part], exits_);
    spread(unstated[part], detours_);
  }
  std::vector<NodeId> stated;
  std::ranges::copy_if(components_[component], std::back_inserter(stated), isStated);
  std::ranges::for_each(stated, seedBoth);

  StatedRecursion& recursion = stated_[component];
  recursion.heads = ringOf(stated, unstated);
  if (recursion.heads.empty()) {
    boundTangle(stated, recursion);
  } else {
    boundRing(recursion);
  }
  for (const NodeId node : unstated.members) {
    // All the stated functions of a tangle have one bound, and in a ring only one can come next.
    const Bytes bound = known_[recursion.ring ? nextStated_[node] : stated.front()];
    known_[node] = std::max(exits_[node].bytes, addBytes(detours_[node].bytes, bound));
  }
}

// The stated nodes in call order, if each leads to just one and no function has two.
std::vector<NodeId> Bounds::ringOf(Nodes stated, const Components& unstated) {
  const uint32_t component = componentOf_[stated.front()];
  nextStated_.resize(graph_.nodes.size(), kNoNode);
  const auto leadsToOne = [&](Nodes nodes) {
    NodeId only = kNoNode;
    for (const NodeId node : nodes) {
      for (const EdgeId edge : graph_.edgesOf(node)) {
        const NodeId to = graph_.edges[edge].to;
        if (componentOf_[to] != component) continue;
        const NodeId next = graph_.nodes[to].hasStatedDepth ? to : nextStated_[to];
        if (only != kNoNode && next != kNoNode && next != only) return false;
        only = std::min(only, next);
      }
    }
    for (const NodeId node : nodes) nextStated_[node] = only;
    return true;
  };
  for (uint32_t part = 0; part < unstated.size(); ++part) {
    if (!leadsToOne(unstated[part])) return {};
  }
  std::vector<NodeId> ring;
  std::set<FunctionId> functions;
  for (NodeId node = stated.front(); ring.size() < stated.size(); node = nextStated_[node]) {
    if (!leadsToOne({&node, 1}) || !functions.insert(graph_.nodes[node].function).second) return {};
    ring.push_back(node);
  }
  return ring;
}

void Bounds::boundRing(StatedRecursion& recursion) {
  std::vector<RingMember> members;
  members.reserve(recursion.heads.size());
  for (const NodeId head : recursion.heads) {
    members.push_back({depthOf(head), hopOf(head), exits_[head].bytes});
  }
  recursion.ring = solveRing(members);
  for (size_t index = 0; index < members.size(); ++index) {
    known_[recursion.heads[index]] = recursion.ring->walks[index].bytes;
  }
}

void Bounds::boundTangle(Nodes stated, StatedRecursion& recursion) {
  // Copies of one function share its stated depth.
  std::map<FunctionId, NodeId> heads;
  for (const NodeId node : stated) {
    NodeId& head = heads.try_emplace(graph_.nodes[node].function, node).first->second;
    if (hopOf(node) > hopOf(head)) head = node;
  }
  const auto gain = [&](NodeId node) {
    return exits_[node].bytes - hopOf(heads[graph_.nodes[node].function]);
  };
  recursion.last = *std::ranges::max_element(stated, {}, gain);

  Bytes bound = exits_[recursion.last].bytes;
  for (const auto& [function, head] : heads) {
    const bool last = function == graph_.nodes[recursion.last].function;
    bound = addBytes(bound, multiplyBytes(hopOf(head), depthOf(head) - (last ? 1 : 0)));
    recursion.heads.push_back(head);
  }
  for (const NodeId node : stated) known_[node] = bound;
}

void Bounds::findCulprit(uint32_t component) {
  NodeId below = kNoNode;
  for (const NodeId node : components_[component]) {
    if (graph_.nodes[node].hasCause || shapes_[component] == Shape::OpenRecursion) {
      culprits_[component] = node;
      return;
    }
    for (const EdgeId edge : graph_.edgesOf(node)) {
      if (below == kNoNode) below = culprit(graph_.edges[edge].to);
    }
  }
  culprits_[component] = below;
}

}  // namespace stackcheck
