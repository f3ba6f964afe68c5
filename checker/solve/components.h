#pragma once

#include <span>
#include <utility>
#include <vector>

#include "checker/solve/graph.h"

namespace stackcheck {

using Nodes = std::span<const NodeId>;

// Strongly connected components, callees first. Each lists its nodes in the order of their visit.
struct Components {
  std::vector<NodeId> members;
  std::vector<uint32_t> starts{0};

  uint32_t size() const { return static_cast<uint32_t>(starts.size() - 1); }
  Nodes operator[](uint32_t index) const {
    return Nodes(members).subspan(starts[index], starts[index + 1] - starts[index]);
  }
};

// A set of nodes that is emptied in constant time.
class NodeSet {
 public:
  explicit NodeSet(size_t nodes) : stamps_(nodes) {}
  bool contains(NodeId node) const { return stamps_[node] == stamp_; }
  bool insert(NodeId node) { return std::exchange(stamps_[node], stamp_) != stamp_; }
  void erase(NodeId node) { stamps_[node] = 0; }
  void assign(Nodes nodes) {
    ++stamp_;
    for (const NodeId node : nodes) insert(node);
  }

 private:
  std::vector<uint32_t> stamps_;
  uint32_t stamp_ = 1;
};

// Answers questions on any part of a graph, in time linear in that part.
class ComponentFinder {
 public:
  explicit ComponentFinder(const CallGraph& graph);

  // The components of these nodes and the edges among them. A node may be listed twice.
  Components find(Nodes nodes);
  // Whether going round inside this component can grow the stack.
  bool grows(Nodes component);
  bool anyGrows(const Components& components);
  // The components that are left once the functions with a stated depth are taken out.
  Components findUnstated(Nodes nodes);

 private:
  struct Visit {
    NodeId node;
    EdgeId nextEdge;
    uint32_t lowest;
  };
  void search(NodeId root, Components& components);

  const CallGraph& graph_;
  std::vector<uint32_t> position_;  // on open_, from 1
  std::vector<NodeId> open_;
  std::vector<Visit> path_;
  NodeSet inside_;
};

}  // namespace stackcheck
