// What the ops of one instruction say will happen, worked out with real numbers.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "checker/isa/decoder.h"
#include "tests/machine/emulator.h"

namespace stackcheck::test {

// Empty where the ops leave a value open.
using Predicted = std::optional<uint64_t>;

struct Prediction {
  std::map<Register, Predicted> registers;
  std::map<Address, std::optional<uint8_t>> storedBytes;
  // Some store has an unknown address or length.
  bool storesAnywhere = false;
  std::optional<Flags> flags;
  // The places where it may go on. Empty if that is unknown.
  std::vector<Address> next;
};

// Reads the state before the instruction from the emulator, and changes nothing.
Prediction predict(const Emulator& before, Address address, Instruction instruction,
                   std::span<const Op> ops);

}  // namespace stackcheck::test
