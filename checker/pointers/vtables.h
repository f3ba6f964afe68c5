// C++ vtables, as the Itanium ABI lays them out. A virtual function is only ever read from its
// slot, through an object of its own hierarchy, so the slot serves as its type.
#pragma once

#include <map>
#include <set>

#include "checker/frames/code_map.h"
#include "checker/image/debug_types.h"
#include "checker/model/program.h"

namespace stackcheck {

// Hashes of the types of places that hold functions.
using Signatures = std::set<uint64_t>;
// A place of another type, such as `void *`, which may hold any function but a virtual one.
inline constexpr uint64_t kAnySignature = 0;
inline constexpr uint64_t kAnySlot = 1;

// What a load may read at this distance from where an object's vtable pointer points.
Signatures slotSignatures(std::optional<uint64_t> hierarchy, int64_t offset);

class Vtables {
 public:
  Vtables(const CodeMap& code, const Program& program, const DebugTypes& types);

  // Null if the function is in no vtable.
  const Signatures* slotsOf(FunctionId function) const;
  bool contains(Address word) const { return words_.contains(word); }

 private:
  void read(const Symbol& vtable);

  const CodeMap& code_;
  const Program& program_;
  const DebugTypes& types_;
  std::map<FunctionId, Signatures> slots_;
  std::set<Address> words_;
};

}  // namespace stackcheck
