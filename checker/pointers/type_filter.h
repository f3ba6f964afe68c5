// Narrows the targets that come out of the pool, where the flow analysis has lost track of fields.
//
// What counts is the type of the place that a pointer is loaded from, not the type at the call, so
// a cast on the way changes nothing. A function may come out of any place of its own type, or of a
// type that it was seen to be stored as. If that was no function pointer type, it may come out of
// any.
#pragma once

#include <set>

#include "checker/pointers/access_types.h"
#include "checker/pointers/program_flow.h"

namespace stackcheck {

// The signatures of the places that a pointer may have been loaded from.
using Signatures = std::set<uint64_t>;

class TypeFilter {
 public:
  TypeFilter(const CodeMap& code, const Program& program, const DebugTypes& types,
             const ProgramFlow& flow);

  // Nothing if a blurred pointer can reach the node from a place of no known function type.
  std::optional<Signatures> signaturesAt(NodeId node);
  bool admits(const Signatures& signatures, FunctionId function);

 private:
  const Program& program_;
  const DebugTypes& types_;
  const ProgramFlow& flow_;
  AccessTypes accesses_;
  std::vector<std::vector<std::pair<NodeId, bool>>> sources_;
  // The instructions that store each function whole.
  std::multimap<FunctionId, const Access*> stores_;
  std::map<FunctionId, std::optional<Signatures>> storedAs_;
};

}  // namespace stackcheck
