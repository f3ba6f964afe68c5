// The vocabulary in which translations write their ops.
#pragma once

#include <span>
#include <vector>

#include "checker/isa/abi.h"
#include "checker/isa/disassembler.h"
#include "checker/isa/op.h"

namespace stackcheck::isa {

// The temporaries, by their usual job. The emitter keeps kScratch for itself.
inline constexpr Register kAddress = kFirstTemporary;
inline constexpr Register kData = kFirstTemporary + 1;
inline constexpr Register kOperand = kFirstTemporary + 2;
inline constexpr Register kScratch = kFirstTemporary + 3;

// An op flag that never leaves this folder: the immediate counts from the instruction's address.
inline constexpr uint8_t kRelative = 0x80;

// A register, or else a constant.
struct Value {
  Register reg = kNoRegister;
  int64_t constant = 0;
  bool relative = false;

  bool isConstant() const { return reg == kNoRegister; }
  bool isZero() const { return isConstant() && !relative && constant == 0; }
};

inline Value in(Register reg) { return {reg}; }
inline Value constant(int64_t value) { return {kNoRegister, value}; }
inline Value fromHere(int64_t offset) { return {kNoRegister, offset, true}; }

// A place in memory.
struct Place {
  Register base = kNoRegister;
  int64_t offset = 0;
  uint8_t flags = 0;

  Place operator+(int64_t bytes) const { return {base, offset + bytes, flags}; }
};

inline Place at(Value base, int64_t offset = 0) {
  return {base.reg, base.constant + offset, base.relative ? kRelative : uint8_t{0}};
}

inline Value offsetOf(Place place) {
  return {kNoRegister, place.offset, (place.flags & kRelative) != 0};
}

// A `size` of 0 means a word. A `dst` of kNoRegister, a zero register, drops the op.
class Emitter {
 public:
  explicit Emitter(Abi abi) : abi_(std::move(abi)), word_(abi_.wordSize) {}

 protected:
  Value emit(OpKind kind, Register dst, Value a, Value b, unsigned size = 0);
  Value copy(Register dst, Value value, unsigned size = 0);
  Value add(Register dst, Value a, Value b, unsigned size = 0);
  void advance(Register reg, int64_t bytes) { add(reg, in(reg), constant(bytes)); }
  Value shiftLeft(Register dst, Value value, int64_t bits, unsigned size = 0);
  // The low `size` bytes of `value`, widened to a word.
  Value extend(Register dst, Value value, unsigned size, bool isSigned);
  Value mix(Register dst, Value a, Value b = {});
  Value unknown(Register dst, unsigned size = 0);
  void select(Register dst, Condition condition, Value a, Value b, unsigned size = 0);
  void compare(Value a, Value b, unsigned size = 0);

  Value load(Register dst, Place place, unsigned size = 0);
  void store(Place place, Value value, unsigned size = 0);
  // Stores what is no address.
  void clobber(Place place, unsigned size);
  // A place that lies an unknown way from `base`.
  Place somewhereFrom(Value base);
  // Move `size` bytes to or from a register of any kind.
  void loadRegister(Reg reg, Place place, unsigned size, bool isSigned = false);
  void storeRegister(Place place, Reg reg, unsigned size);

  unsigned laneCount(Reg vector) const;
  static Register lane(Reg vector, unsigned index) { return vector.number + index; }
  void copyVector(Reg to, Reg from);
  // Sets the lanes from `first` on.
  void fillLanes(Reg vector, Value value, unsigned first = 0);
  // Mixes more into `blend`, which is kData or zero, and returns the new blend.
  Value blendRegister(Value blend, Reg reg);
  Value blendMemory(Value blend, Place place, unsigned size);
  // Sets a register or memory to bits of `blend`. With `keepsOld`, some of the old bits may stay.
  void spread(Reg reg, Value blend, bool keepsOld = false);
  void spread(Place place, unsigned size, Value blend, bool keepsOld = false);

  void branch(Condition condition, Value target);
  void jump(Value target, uint8_t flags = 0);
  void call(Register link, Value target, uint8_t flags = 0);
  void writeSystem(SystemRegister target, Value value);
  void append(OpKind kind) { ops_.push_back({.kind = kind}); }
  void unsupported() { unsupported_ = true; }

  const Abi abi_;
  const unsigned word_;
  std::vector<Op> ops_;
  bool unsupported_ = false;
  bool padding_ = false;

 private:
  Register inRegister(Value value);
  void append(Op op, Value b);
};

}  // namespace stackcheck::isa
