// 32-bit Arm, in both its encodings.
//
// There are 16 registers: r13 is SP, r14 the link register, and r15 the program counter, which most
// instructions may read and many may write. It reads as the instruction's address + 8 in A32 and +
// 4 in Thumb, rounded down to a word for literals. Bit 0 of an address given to bx, blx or a load
// of the PC selects Thumb. Cortex-M cores have only Thumb.
//
// A32 instructions are 4 bytes long, and each has a condition. Thumb ones are 2 or 4 bytes long,
// and get conditions from an `it` before them. The last input of arithmetic may be shifted on its
// way in, and loads and stores may write their address back to the base register.
//
// The floating-point registers overlap: s0 and s1 are d0, and d0 and d1 are q0. Each s is one lane.
//
// LLVM's names start with "t" for 16-bit Thumb and "t2" for 32-bit Thumb.
#pragma once

#include <optional>

#include "checker/isa/translator.h"

namespace stackcheck::isa {

class ArmTranslator final : public Translator {
 public:
  explicit ArmTranslator(const Target& target);
  unsigned lengthOf(std::span<const uint8_t> bytes, Context context) const override;

 private:
  static constexpr Register kSp = 13;
  static constexpr Register kLr = 14;
  // LLVM's ARM_AM::ShiftOpc.
  enum Shift { kNoShift, kAsr, kLsl, kLsr, kRor, kRrx };
  // How LLVM encodes the offset of a load or store.
  enum Offset { kPlain, kScaled, kWords, kMode2, kMode3, kMode5 };
  // An address, and the write-back that is due after the access.
  struct Access {
    Place place;
    Register base = kNoRegister;
    Value step;
    bool subtracts = false;
  };

  static std::vector<Rule> rules();
  void lower(std::span<const uint8_t> bytes) override;
  void lowerThumb(std::span<const uint8_t> bytes);
  void lowerA32(std::span<const uint8_t> bytes);
  void applyRuleUnder(Condition condition);

  bool isThumb() const { return context_.lowAddressBits & 1; }
  unsigned field(unsigned lowest, unsigned bits) const {
    return encoding_ >> lowest & ((1U << bits) - 1);
  }
  Value pc() const { return fromHere(isThumb() ? 4 : 8); }
  Value alignedPc() const { return fromHere(pc().constant - (context_.lowAddressBits & 2)); }
  Value read(unsigned index) const { return in_[index].reg.kind == Reg::Pc ? pc() : input(index); }
  Value codeAt(int64_t offset) const { return fromHere(pc().constant + offset + isThumb()); }
  Value shifted(Register dst, Value value, unsigned shift, Value amount);
  Value lastInput(unsigned first);
  // Where a result goes. One for the PC goes to a temporary, and finishResult() jumps there.
  Register resultRegister() const { return in_[0].reg.kind == Reg::Pc ? kData : output(); }
  void finishResult(Value result);

  // arm.cpp
  void arithmetic();
  void adjustByWords();
  void reverseSubtract();
  void withInverted();
  void move();
  void moveInverted();
  void moveTop();
  void shift();
  void address();
  void compares();
  void multiplyAccumulate();
  void accumulate();
  void extractField();
  void extends();
  void conditionalSelect();
  void branches();
  void branchesOnRegister();
  void calls();
  void callsOtherMode();
  void callsRegister();
  void jumpsToRegister();
  void tableBranch();
  void loop();
  void hint();
  void breakpoint();
  void readSpecial();
  void writeSpecial();
  void clearList();

  // arm_memory.cpp
  unsigned firstMemoryOperand() const;
  Value offsetAt(unsigned index, unsigned size, bool& subtracts);
  Access beginAccess(unsigned size);
  void finishAccess(const Access& access);
  unsigned accessSize() const;
  void transfer();
  void transferList();
  void swap();
  void transferSystem();
  void transferCoprocessor();
  void saveLazily();
  void transferStructures();
  void transferMve();
  void moveWords();
  void moveLane();
  void duplicate();
  void orVectors();

  // The A32 decoder is made when A32 code is first met.
  std::optional<Disassembler> a32_;
  // Thumb's two halfwords stand with the first on top, which lines their fields up with A32's.
  uint32_t encoding_ = 0;
};

}  // namespace stackcheck::isa
