#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "checker/solve/bounds.h"
#include "checker/solve/cycles.h"

namespace stackcheck {

// Finds the causes that lie below stacks, and adds each to a list once.
class CauseCollector {
 public:
  // Lists every cause below `roots`.
  CauseCollector(const Program& program, const CallGraph& graph, const Bounds& bounds, Nodes roots,
                 std::vector<Cause>& causes);

  // The indexes of the causes below some of those roots, nearest first. Listing them all for every
  // stack would be quadratic, so once a budget is spent each root gives just a few.
  std::vector<uint32_t> below(Nodes roots);

 private:
  struct Range {
    uint32_t first = 0;
    uint32_t count = 0;
  };
  std::vector<NodeId> unboundedBelow(Nodes roots);
  void listOwn(FunctionId id);
  void listCycles(Nodes recursion);
  void addCausesAt(NodeId node, size_t most, std::vector<uint32_t>& indexes) const;

  const Program& program_;
  const CallGraph& graph_;
  const Bounds& bounds_;
  std::vector<Cause>& causes_;
  std::optional<CycleFinder> cycles_;
  std::vector<Range> ofFunction_;
  // By the first node of the recursion.
  std::unordered_map<NodeId, std::vector<uint32_t>> ofRecursion_;
  std::unordered_map<FunctionId, uint32_t> cycleAt_;
  NodeSet seen_;
  size_t work_ = 0;
};

}  // namespace stackcheck
