#pragma once

#include <vector>

#include "checker/solve/components.h"

namespace stackcheck {

// Explains recursions that have no bound.
class CycleFinder {
 public:
  CycleFinder(const Program& program, const CallGraph& graph);

  // At least one cause. Stating a depth for the function of each bounds the component, unless it is
  // so tangled that the list was cut short.
  std::vector<Cause> explain(Nodes component);

 private:
  struct Link {
    NodeId from = kNoNode;
    EdgeId edge = kNoEdge;
  };
  using Cycle = std::vector<Link>;

  Link growingEdge(Nodes tangle) const;
  Cycle shortestCycle(Link growing);
  void startAtBestBreak(Cycle& cycle, Nodes tangle);
  Components without(Nodes tangle, NodeId removed);
  Cause describe(const Cycle& cycle) const;

  const Program& program_;
  const CallGraph& graph_;
  ComponentFinder finder_;
  NodeSet inside_;
  NodeSet seen_;
  std::vector<Link> reachedBy_;
  std::vector<uint32_t> callers_;
  size_t work_ = 0;
};

}  // namespace stackcheck
