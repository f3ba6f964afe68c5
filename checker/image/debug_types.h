#pragma once

#include <optional>
#include <span>
#include <vector>

#include "checker/model/units.h"

namespace stackcheck {

// A type, with typedefs and qualifiers removed.
using TypeId = uint64_t;
inline constexpr TypeId kNoType = 0;

// Where one variable or parameter lives while the code in [begin, end) runs.
struct VariableLocation {
  enum Kind : uint8_t {
    InRegister,   // its value is in `dwarfRegister`
    AtRegister,   // it is in memory at `dwarfRegister` + `offset`
    AtCallFrame,  // it is in memory at the canonical frame address + `offset`
  };
  Kind kind = InRegister;
  uint16_t dwarfRegister = 0;
  int64_t offset = 0;
  Address begin = 0;
  Address end = 0;
  TypeId type = kNoType;
  Bytes size = 0;
};

// What debug info says about types, read on demand. This base class knows nothing. Not thread-safe.
class DebugTypes {
 public:
  struct Global {
    Address address = 0;
    TypeId type = kNoType;
  };

  virtual ~DebugTypes() = default;
  // Of the function that starts there, with its blocks and the functions inlined into it.
  virtual std::span<const VariableLocation> variables(Address) const { return {}; }
  virtual TypeId returnType(Address) const { return kNoType; }
  // The variable with static storage that holds this address.
  virtual Global globalAt(Address) const { return {}; }
  virtual Bytes bytesOf(TypeId) const { return 0; }
  virtual bool holdsAddress(TypeId) const { return false; }
  // What a pointer or reference points to. A struct that is only declared is looked up by name.
  virtual TypeId pointee(TypeId) const { return kNoType; }
  // The scalar or pointer at this offset, through members, bases and arrays. kNoType past its end,
  // and inside a union whose members differ there, unless some are pointers to functions.
  virtual TypeId scalarAt(TypeId, Bytes) const { return kNoType; }
  // For a pointer to a function, or a union of them: a hash of each prototype, equal across
  // compilation units.
  virtual std::vector<uint64_t> signatures(TypeId) const { return {}; }
  // The same for the function that starts there.
  virtual std::optional<uint64_t> signatureOf(Address) const { return std::nullopt; }
  // Whether the function that starts there is known to have no parameter that can hold a pointer.
  virtual bool takesOnlyNumbers(Address) const { return false; }
  // For what scalarAt() gives where an object keeps its vtable: a hash of the class that brought it
  // in.
  virtual std::optional<uint64_t> hierarchy(TypeId) const { return std::nullopt; }
  // The same for the class of the member function that starts there.
  virtual std::optional<uint64_t> hierarchyOf(Address) const { return std::nullopt; }
};

}  // namespace stackcheck
