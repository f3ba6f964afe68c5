#include "linker/objects/branches.h"

#include "linker/objects/layout.h"

namespace stackcheck::objects {

void replaceWithNoOp(Machine machine, const Rule& rule, MutableBytes instruction) {
  const bool wide = rule.field.size == 4;
  uint32_t noOp = wide ? 0x00000013 : 0x0001;
  if (machine == Machine::AArch64) noOp = 0xd503201f;
  if (rule.branch == Branch::ArmCall || rule.branch == Branch::ArmJump) noOp = 0xe1a00000;
  // Armv6-M has no 32-bit no-op. A branch may only be the last of an IT block, so two do no harm.
  if (rule.branch == Branch::ThumbCall || rule.branch == Branch::ThumbJump) noOp = 0xbf00bf00;
  storeLittle(instruction.data(), rule.field.size, noOp);
}

Address Interworking::redirect(Branch branch, MutableBytes instruction, Address place,
                               Address function) {
  constexpr uint8_t kBlx = 0xfa;
  constexpr uint8_t kBl = 0xeb;
  constexpr uint8_t kStaysThumb = 0x10;
  const bool toThumb = (function & 1) != 0;
  switch (branch) {
    case Branch::ArmCall:
      // The low bit of BLX's opcode is bit 1 of the distance.
      instruction[3] = toThumb ? kBlx | (function >> 1 & 1) : kBl;
      return function;
    case Branch::ThumbCall:
      instruction[3] = (instruction[3] & ~kStaysThumb) | (toThumb ? kStaysThumb : 0);
      // BLX counts from the word that holds it.
      return toThumb ? function : function + (place & 2);
    case Branch::ArmJump:
      return toThumb ? veneerTo(function) : function;
    case Branch::ThumbJump:
      return toThumb ? function : veneerTo(function);
    default:
      return function;
  }
}

// ldr pc, =function, in the instruction set that the function doesn't use.
Address Interworking::veneerTo(Address function) {
  const auto [found, added] = veneers_.try_emplace(function, start_ + bytes_.size());
  if (added) {
    const bool inThumb = (function & 1) == 0;
    bytes_.resize(bytes_.size() + kVeneerSize);
    storeLittle(&bytes_[bytes_.size() - kVeneerSize], kVeneerSize,
                function << 32 | (inThumb ? 0xf000f8df : 0xe51ff004));
    mappings_.push_back({found->second, inThumb ? Mapping::Thumb : Mapping::Code});
    mappings_.push_back({found->second + 4, Mapping::Data});
  }
  return found->second;
}

}  // namespace stackcheck::objects
