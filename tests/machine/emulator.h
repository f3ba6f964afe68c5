// Unicorn, with registers numbered as in checker/isa/op.h.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "checker/isa/abi.h"
#include "tests/machine/cores.h"

struct uc_struct;
struct uc_context;

namespace stackcheck::test {

struct Flags {
  bool negative = false;
  bool zero = false;
  // The carry of x86, which is the opposite of Arm's after a comparison.
  bool borrow = false;
  bool overflow = false;

  bool operator==(const Flags&) const = default;
};

class Emulator {
 public:
  explicit Emulator(const Core& core);
  ~Emulator();
  Emulator(const Emulator&) = delete;
  Emulator& operator=(const Emulator&) = delete;

  const Abi& abi() const { return abi_; }
  // The general registers and vector lanes that get() and set() know.
  std::vector<Register> registers() const;
  uint64_t get(Register reg) const;
  void set(Register reg, uint64_t value);
  Flags flags() const;
  void setFlags(Flags flags);
  // With the Thumb bit.
  Address pc() const;
  // Puts the processor back as it was made. Memory stays.
  void reset();

  void map(Address begin, Address end, bool executable = true);
  // Needed after writing over code that has run.
  void forgetCode(Address begin, Address end);
  void write(Address address, std::span<const uint8_t> bytes);
  std::optional<uint64_t> read(Address address, unsigned size) const;

  // Runs until `end`, or for `count` instructions. Returns an error message, or nullptr.
  const char* run(Address begin, Address end, size_t count);
  // Whether the last run failed only because it jumped to where there is no code.
  bool jumpedAway() const { return jumpedAway_; }

  // Set these before the first run.
  std::function<void(Address address, unsigned size)> onInstruction;
  std::function<void(Address address, unsigned size)> onStore;

 private:
  // Where a register is: one of Unicorn's, and a word of it.
  struct Slot {
    int id = 0;
    unsigned word = 0;
  };
  void addVectors(int firstId, unsigned count, unsigned bytes, unsigned laneStride);
  void describeRegisters();
  void enableFloatingPoint();
  uint64_t readId(int id) const;
  void writeId(int id, uint64_t value);

  const Core& core_;
  const Abi abi_;
  uc_struct* engine_ = nullptr;
  uc_context* fresh_ = nullptr;
  std::map<Register, Slot> slots_;
  int pcId_ = 0;
  int flagsId_ = 0;
  bool jumpedAway_ = false;
};

}  // namespace stackcheck::test
