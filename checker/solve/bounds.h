#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "checker/model/result.h"
#include "checker/solve/components.h"
#include "checker/solve/ring.h"

namespace stackcheck {

// The deepest chain below every node of a call graph.
class Bounds {
 public:
  Bounds(const Program& program, const CallGraph& graph);

  Bytes known(NodeId node) const { return known_[node]; }
  bool bounded(NodeId node) const { return culprit(node) == kNoNode; }
  // A node at or below this one that has a cause or is in an unbounded recursion, or kNoNode.
  NodeId culprit(NodeId node) const { return culprits_[componentOf_[node]]; }
  // The nodes of the recursion with no bound that this node is in, if any.
  Nodes openRecursionOf(NodeId node) const;

  // Adds steps whose bytes sum to known(node). After about `mostSteps`, one stands for the rest.
  void appendChain(NodeId node, size_t mostSteps, Chain& chain) const;

 private:
  static constexpr Bytes kNoRoute = std::numeric_limits<Bytes>::min();
  // The best way on from a node: by an edge, or else into its own frame.
  struct Route {
    Bytes bytes = kNoRoute;
    EdgeId edge = kNoEdge;
  };
  using Routes = std::vector<Route>;
  enum class Shape : uint8_t { Plain, StatedRecursion, OpenRecursion };
  struct StatedRecursion {
    // Of each stated function, the node with the longest hop. In a ring they are in call order.
    std::vector<NodeId> heads;
    // In a tangle, the node whose exit ends the deepest chain.
    NodeId last = kNoNode;
    // Set for a ring, in which each head leads to just one other. It runs parallel to `heads`.
    std::optional<RingBounds> ring;
  };

  void solveComponent(uint32_t component);
  void solveOpen(uint32_t component);
  void solveStated(uint32_t component, const Components& unstated);
  std::vector<NodeId> ringOf(Nodes stated, const Components& unstated);
  void boundRing(StatedRecursion& recursion);
  void boundTangle(Nodes stated, StatedRecursion& recursion);
  void findCulprit(uint32_t component);
  template <typename Below>
  void seed(NodeId node, Bytes own, Routes& routes, Below below) const;
  void spread(Nodes nodes, Routes& routes);

  int64_t depthOf(NodeId node) const {
    return program_.functions[graph_.nodes[node].function].recursionDepth;
  }
  Bytes hopOf(NodeId node) const { return std::max<Bytes>(detours_[node].bytes, 0); }
  NodeId follow(NodeId node, const Routes& routes, size_t lastStep, Chain& chain) const;
  Step levelsOf(NodeId head, Bytes each, int64_t levels) const;
  NodeId appendRing(NodeId first, const StatedRecursion& recursion, Chain& chain) const;
  NodeId appendTangle(NodeId first, const StatedRecursion& recursion, Chain& chain) const;

  const Program& program_;
  const CallGraph& graph_;
  ComponentFinder finder_;
  Components components_;
  std::vector<uint32_t> componentOf_;
  std::vector<Shape> shapes_;
  std::vector<NodeId> culprits_;
  std::vector<Bytes> known_;
  // The longest route that enters no stated function of the node's own component.
  Routes exits_;
  // In a stated recursion, the longest route to a stated function. In an open one, a second guess.
  Routes detours_;
  // In a ring, the stated function that the node leads to.
  std::vector<NodeId> nextStated_;
  std::unordered_map<uint32_t, StatedRecursion> stated_;
  NodeSet unsettled_;
};

}  // namespace stackcheck
