// What a linker does to branches besides filling in their distance.
#pragma once

#include <map>

#include "linker/objects/rules.h"

namespace stackcheck::objects {

// For a branch to a weak symbol that nothing defines.
void replaceWithNoOp(Machine machine, const Rule& rule, MutableBytes instruction);

// Takes Arm branches between A32 and Thumb: a call becomes BLX, and a jump goes through a veneer.
class Interworking {
 public:
  explicit Interworking(Address veneers) : start_(veneers) {}

  // `function` has its Thumb bit. Returns what to branch to instead.
  Address redirect(Branch branch, MutableBytes instruction, Address place, Address function);

  const std::vector<uint8_t>& veneerBytes() const { return bytes_; }
  const std::vector<Mapping>& veneerMappings() const { return mappings_; }

 private:
  Address veneerTo(Address function);

  Address start_;
  std::vector<uint8_t> bytes_;
  std::vector<Mapping> mappings_;
  std::map<Address, Address> veneers_;
};

}  // namespace stackcheck::objects
