// Narrows the targets of calls where the flow analysis has lost track of fields.
//
// What counts is the type of the place that a pointer is loaded from, not the type at the call, so
// a cast on the way changes nothing. A function may come out of any place of its own type, or of a
// type that it may have been stored as. If that was no function pointer type, it may come out of
// any.
#pragma once

#include <set>

#include "checker/pointers/access_types.h"
#include "checker/pointers/program_flow.h"

namespace stackcheck {

class TypeFilter {
 public:
  TypeFilter(const CodeMap& code, const Program& program, const DebugTypes& types,
             ProgramFlow& flow);

  // Takes in what the flow has found to be stored so far.
  void readStores();
  // Of the places that a call's pointer may have been loaded from, and of those that they are
  // filled from. Loads that give no function count only with `everyLoad`.
  Signatures signaturesAt(NodeId node, bool everyLoad);
  bool admits(const Signatures& signatures, FunctionId function);
  // Whether such a place may have been given an address outside the input.
  bool admitsForeign(const Signatures& signatures) const;

 private:
  struct Origins {
    Signatures signatures;
    // Those of the slots that a load with no type would read, were it a virtual call.
    Signatures slots;
    bool untyped = false;
  };

  Origins originsOf(NodeId node, bool everyLoad);
  bool addLoad(const Access& load, Origins& origins);

  Signatures signaturesOf(TypeId type) const;
  TypeId typeOf(const Access& access);
  void noteStored(FunctionId function, TypeId type);
  void noteForeign(TypeId type, int depth);

  const Program& program_;
  const DebugTypes& types_;
  ProgramFlow& flow_;
  const FlowGraph& graph_;
  const unsigned wordSize_;
  AccessTypes accesses_;

  // Those whose address the code puts in memory.
  std::set<FunctionId> stored_;
  FlatMap<TypeId> accessTypes_;

  std::map<FunctionId, Signatures> storedAs_;
  std::map<FunctionId, std::optional<uint64_t>> own_;
  // For each signature, those of the places whose contents are cast to it.
  std::map<uint64_t, Signatures> castFrom_;
  Signatures foreign_;
  std::set<TypeId> foreignTypes_;
};

}  // namespace stackcheck
