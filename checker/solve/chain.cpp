// Reads the worst chain back from the routes that bounds.cpp chose.
#include "checker/solve/bounds.h"

namespace stackcheck {
namespace {

// From here on, copying a chain as it grows costs more than address space that is never touched.
constexpr size_t kLongChain = 16'384;

}  // namespace

// Walks to the end of a route, out of the component, or into a stated function. Returns the node
// reached, or kNoNode where the chain is complete or has reached `lastStep`.
NodeId Bounds::follow(NodeId node, const Routes& routes, size_t lastStep, Chain& chain) const {
  const uint32_t component = componentOf_[node];
  const bool stated = shapes_[component] == Shape::StatedRecursion;
  while (chain.size() < lastStep) {
    if (chain.size() == kLongChain) chain.reserve(kLongChain + graph_.nodes.size());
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

Step Bounds::levelsOf(NodeId head, Bytes each, int64_t levels) const {
  const uint32_t call = graph_.edges[detours_[head].edge].call;
  return {graph_.nodes[head].function, multiplyBytes(each, levels), call,
          std::max<int64_t>(levels, 1)};
}

// This and the next add the hops of a recursion, and return the node whose exit follows.
NodeId Bounds::appendRing(NodeId first, const StatedRecursion& recursion, Chain& chain) const {
  const RingBounds& ring = *recursion.ring;
  const auto index = std::ranges::find(recursion.heads, first) - recursion.heads.begin();
  size_t hops = ring.walks[index].hops;
  if (ring.wholeLaps == 1) hops += recursion.heads.size();
  if (ring.wholeLaps > 1) chain.push_back(levelsOf(first, ring.lap, ring.wholeLaps));
  NodeId node = first;
  for (; hops > 0; --hops) node = follow(node, detours_, chain.max_size(), chain);
  return node;
}

NodeId Bounds::appendTangle(NodeId first, const StatedRecursion& recursion, Chain& chain) const {
  const auto functionOf = [&](NodeId node) { return graph_.nodes[node].function; };
  std::vector<NodeId> heads = recursion.heads;
  std::ranges::rotate(heads, std::ranges::find(heads, functionOf(first), functionOf));
  for (const NodeId head : heads) {
    const bool last = functionOf(head) == functionOf(recursion.last);
    chain.push_back(levelsOf(head, hopOf(head), depthOf(head) - (last ? 1 : 0)));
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
      const StatedRecursion& recursion = stated_.at(component);
      node = recursion.ring ? appendRing(node, recursion, chain)
                            : appendTangle(node, recursion, chain);
      node = follow(node, exits_, lastStep, chain);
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
