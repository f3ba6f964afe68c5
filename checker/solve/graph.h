// The call graph in flat arrays. Node i is function i; a node for each target set follows, then the
// copies that impossible chains need.
#pragma once

#include <ranges>
#include <vector>

#include "checker/model/program.h"

namespace stackcheck {

using NodeId = uint32_t;
using EdgeId = uint32_t;
inline constexpr NodeId kNoNode = std::numeric_limits<NodeId>::max();
inline constexpr EdgeId kNoEdge = std::numeric_limits<EdgeId>::max();

struct CallGraph {
  struct Node {
    FunctionId function = kNoFunction;  // kNoFunction for a target set
    bool hasCause = false;
    bool hasStatedDepth = false;
    Bytes frame = 0;
  };
  struct Edge {
    NodeId to = kNoNode;
    uint32_t call : 31 = 0;  // the index in Function::calls
    // False for a tail call that leaves nothing on the stack, and from a set to its members.
    uint32_t grows : 1 = 0;
    Bytes depth = 0;
  };

  std::vector<Node> nodes;
  std::vector<Edge> edges;
  // Node i has the edges from firstEdge[i] up to firstEdge[i + 1].
  std::vector<EdgeId> firstEdge{0};

  auto edgesOf(NodeId node) const { return std::views::iota(firstEdge[node], firstEdge[node + 1]); }
  // Ends the list of edges of the next node that has none yet.
  void closeEdges() { firstEdge.push_back(static_cast<EdgeId>(edges.size())); }
};

CallGraph buildCallGraph(const Program& program);

// The same graph, less the calls that a function which returns makes to one that doesn't.
CallGraph withoutAborts(const CallGraph& graph, const Program& program);

}  // namespace stackcheck
