// Reads the worst chain back from the routes that bounds.cpp chose.
#include "checker/solve/bounds.h"

namespace stackcheck {

// Walks to the end of a route, out of the component, or into a stated function. Returns the node
// reached, or kNoNode where the chain is complete or has reached `lastStep`.
NodeId Bounds::follow(NodeId node, const Routes& routes, size_t lastStep, Chain& chain) const {
  const uint32_t component = componentOf_[node];
  const bool stated = shapes_[component] == Shape::StatedRecursion;
  while (chain.size() < lastStep) {
    const FunctionId function = graph_.nodes[node].function;
    if (routes[node].edge == kNoEdge) {
      if (function != kNoFunction) chain.push_back({function, graph_.nodes[node].frame});
      return kNoNode;
    }
    const CallGraph::Edge& edge = graph_.edges[routes[node].edge];
    if (function != kNoFunction) chain.push_back({function, edge.depth, uint32_t{edge.call}});
    node = edge.to;
    if (componentOf_[node] != component || (stated && graph_.nodes[node].hasStatedDepth)) {
      return node;
    }
  }
  return kNoNode;
}

// Adds a step for the hops of each stated function, and returns the one whose exit follows.
NodeId Bounds::appendLevels(NodeId first, Chain& chain) const {
  const StatedRecursion& recursion = stated_.at(componentOf_[first]);
  const auto functionOf = [&](NodeId node) { return graph_.nodes[node].function; };
  std::vector<NodeId> heads = recursion.heads;
  std::ranges::rotate(heads, std::ranges::find(heads, functionOf(first), functionOf));
  for (const NodeId head : heads) {
    const FunctionId function = functionOf(head);
    const int64_t levels = program_.functions[function].recursionDepth -
                           (function == functionOf(recursion.last) ? 1 : 0);
    if (heads.size() == 1 && levels == 0) break;
    if (heads.size() == 1 && levels == 1 && detours_[head].bytes >= 0) {
      follow(head, detours_, chain.max_size(), chain);
      break;
    }
    const uint32_t call = graph_.edges[detours_[head].edge].call;
    chain.push_back(
        {function, multiplyBytes(hopOf(head), levels), call, std::max<int64_t>(levels, 1)});
  }
  return recursion.last;
}

void Bounds::appendChain(NodeId node, size_t mostSteps, Chain& chain) const {
  const size_t firstStep = chain.size();
  const size_t lastStep = firstStep + mostSteps;
  const Bytes total = known_[node];
  while (node != kNoNode) {
    const uint32_t component = componentOf_[node];
    if (shapes_[component] == Shape::StatedRecursion && graph_.nodes[node].hasStatedDepth) {
      if (chain.size() + components_[component].size() > lastStep) break;
      node = follow(appendLevels(node, chain), exits_, lastStep, chain);
    } else {
      node = follow(node, known_[node] == exits_[node].bytes ? exits_ : detours_, lastStep, chain);
    }
  }
  Bytes listed = 0;
  for (const Step& step : std::span(chain).subspan(firstStep))
    listed = addBytes(listed, step.bytes);
  if (listed != total)
    chain.push_back({.bytes = addBytes(total, -listed), .label = "deeper calls"});
}

}  // namespace stackcheck
