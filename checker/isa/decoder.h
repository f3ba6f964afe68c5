#pragma once

#include <memory>
#include <span>
#include <vector>

#include "checker/image/target.h"
#include "checker/isa/op.h"
#include "checker/model/units.h"

namespace stackcheck {

struct Instruction {
  // At least 1, also where the bytes don't decode and the one op is Unsupported.
  uint8_t length = 0;
  // The ops run only if this holds (A32, IT blocks). A plain conditional branch is a Branch op.
  Condition predicate = Condition::Always;
  bool usesFloatingPoint = false;
  // A no-op of the kind that pads code.
  bool padding = false;
};

// Lowers machine code to ops. One decoder serves one thread.
class Decoder {
 public:
  virtual ~Decoder() = default;
  // Appends the ops of the instruction that starts `bytes`. On Arm, bit 0 of `address` selects
  // Thumb. `itState` is 0 at the start of a run of instructions and is carried along it.
  virtual Instruction decode(Address address, std::span<const uint8_t> bytes, uint8_t& itState,
                             std::vector<Op>& ops) = 0;
};

std::unique_ptr<Decoder> makeDecoder(const Target& target);

}  // namespace stackcheck
