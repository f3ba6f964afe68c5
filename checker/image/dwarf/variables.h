#pragma once

#include "checker/image/dwarf/units.h"

namespace stackcheck::dwarf {

struct Variable {
  // A part that is in a register or in memory. `location` has no type yet.
  struct Place {
    VariableLocation location;
    // Where the part starts in the variable. Absent if it is the whole.
    std::optional<Bytes> pieceOffset;
  };
  Die die;
  std::vector<Place> places;
};

// The variables and parameters of the function that holds this address, with those of its blocks
// and of the functions inlined into it.
std::vector<Variable> variablesAt(Units& units, Address address);

// The link-time address of a variable with static storage.
std::optional<Address> staticAddress(Die variable);

}  // namespace stackcheck::dwarf
