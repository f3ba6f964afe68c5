// Tarjan's algorithm, with its recursion in a vector so that no chain is too long.
#include "checker/solve/components.h"

#include <algorithm>

namespace stackcheck {
namespace {

constexpr uint32_t kUnvisited = 0;
// Also the state of the nodes outside the part being searched.
constexpr uint32_t kDone = std::numeric_limits<uint32_t>::max();

}  // namespace

ComponentFinder::ComponentFinder(const CallGraph& graph)
    : graph_(graph), position_(graph.nodes.size(), kDone), inside_(graph.nodes.size()) {}

Components ComponentFinder::find(Nodes nodes) {
  Components components;
  components.members.reserve(nodes.size());
  components.starts.reserve(nodes.size() + 1);
  for (const NodeId node : nodes) position_[node] = kUnvisited;
  for (const NodeId node : nodes) {
    if (position_[node] == kUnvisited) search(node, components);
  }
  return components;
}

void ComponentFinder::search(NodeId root, Components& components) {
  const auto enter = [&](NodeId node) {
    open_.push_back(node);
    position_[node] = static_cast<uint32_t>(open_.size());
    path_.push_back({node, graph_.firstEdge[node], position_[node]});
  };
  enter(root);
  while (!path_.empty()) {
    Visit& visit = path_.back();
    if (visit.nextEdge < graph_.firstEdge[visit.node + 1]) {
      const NodeId to = graph_.edges[visit.nextEdge++].to;
      if (position_[to] == kUnvisited) {
        enter(to);
      } else {
        visit.lowest = std::min(visit.lowest, position_[to]);
      }
      continue;
    }
    const Visit left = visit;
    path_.pop_back();
    if (left.lowest < position_[left.node]) {
      path_.back().lowest = std::min(path_.back().lowest, left.lowest);
      continue;
    }
    for (const NodeId member : Nodes(open_).subspan(left.lowest - 1)) {
      position_[member] = kDone;
      components.members.push_back(member);
    }
    open_.resize(left.lowest - 1);
    components.starts.push_back(static_cast<uint32_t>(components.members.size()));
  }
}

bool ComponentFinder::grows(Nodes component) {
  inside_.assign(component);
  for (const NodeId node : component) {
    for (const EdgeId edge : graph_.edgesOf(node)) {
      if (graph_.edges[edge].grows && inside_.contains(graph_.edges[edge].to)) return true;
    }
  }
  return false;
}

bool ComponentFinder::anyGrows(const Components& components) {
  for (uint32_t index = 0; index < components.size(); ++index) {
    if (grows(components[index])) return true;
  }
  return false;
}

Components ComponentFinder::findUnstated(Nodes nodes) {
  std::vector<NodeId> unstated;
  for (const NodeId node : nodes) {
    if (!graph_.nodes[node].hasStatedDepth) unstated.push_back(node);
  }
  return find(unstated);
}

}  // namespace stackcheck
