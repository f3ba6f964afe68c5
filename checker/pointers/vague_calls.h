// Gives targets to the calls whose pointers the flow can't follow exactly: all that it may have
// lost, as far as types admit them.
#pragma once

#include "checker/pointers/type_filter.h"

namespace stackcheck {

class VagueCalls {
 public:
  // What a call can reach besides its node's functions or, if that draws on the pool, in place of
  // those that have been in memory.
  struct Extra {
    // Nodes that hold functions.
    std::set<NodeId> groups;
    Method method = Method::Table;
    bool foreign = false;
  };

  VagueCalls(const CodeMap& code, const Program& program, const DebugTypes& types,
             ProgramFlow& flow);

  // Says whether any call got a new target.
  bool bindMore();
  const Extra& of(size_t site) const { return extras_[site]; }
  bool usedPool() const { return usedPool_; }

 private:
  // The functions of the node `candidates` that places of these signatures may hold.
  using GroupKey = std::pair<NodeId, Signatures>;
  struct Group {
    NodeId node = kNoNode;
    std::set<FunctionId> members;
  };

  bool bindSite(size_t index);

  bool bindGroup(size_t index, NodeId candidates, const Signatures& signatures);
  bool fillGroups();
  NodeId addressTaken();

  const Program& program_;
  ProgramFlow& flow_;
  FlowGraph& graph_;
  TypeFilter filter_;
  std::vector<Extra> extras_;
  std::map<GroupKey, Group> groups_;
  NodeId addressTaken_ = kNoNode;
  bool storesRead_ = false;
  bool usedPool_ = false;
};

}  // namespace stackcheck
