// x86-64 and i386.
//
// Instructions are 1 to 15 bytes long. Most have two operands, of which the first is also the
// result, and either may be memory: segment:[base + index * scale + displacement]. On x86-64 the
// base may be rip, the address of the next instruction. fs and gs address thread-local data.
//
// A call pushes the return address and ret pops it. Writing a 32-bit register clears its upper
// half, while writing an 8- or 16-bit one leaves the rest as it was. Nearly all arithmetic sets the
// flags. String instructions go through rsi and rdi, upward as the ABI demands, and rcx times if
// they have a rep prefix.
//
// xmm registers are the low halves of ymm, and those of zmm. MMX registers are vectors 32 to 39.
// The x87 stack holds no addresses.
//
// LLVM's names give the width in bits, then the operands: r for register, m for memory and i for
// immediate, as in ADD64mi8. Memory takes five of LLVM's operands.
#pragma once

#include "checker/isa/translator.h"

namespace stackcheck::isa {

// Stands as the size of fs and gs.
inline constexpr uint8_t kThreadSegment = 1;

class X86Translator final : public Translator {
 public:
  explicit X86Translator(const Target& target);
  unsigned lengthOf(std::span<const uint8_t>, Context) const override { return 0; }

 private:
  // The first eight registers, in the order of their encodings.
  enum Name { kAx, kCx, kDx, kBx, kSp, kBp, kSi, kDi };
  static constexpr unsigned kMemoryOperands = 5;

  static std::vector<Rule> rules();
  void lower(std::span<const uint8_t> bytes) override;
  void byDefault() override;
  void setOutput(Reg reg, Value blend) override;

  Register named(Name name) const;
  // The operand width in bytes that the opcode's name states.
  unsigned width() const;
  bool isMemory(unsigned index) const { return in_[index].isMemory; }
  unsigned next(unsigned index) const { return index + (isMemory(index) ? kMemoryOperands : 1); }
  // The index of the last operand, counting memory as one.
  unsigned last() const;
  bool hasMemory() const { return memory_ < in_.count; }
  Value afterInstruction(int64_t displacement);
  Place addressAt(unsigned index);
  // The place of the memory operand. Its address is computed once.
  Place memory();
  Value read(unsigned index, unsigned size, Register temporary = kOperand);
  void write(Reg reg, Value value);
  // Ands an 8- or 16-bit register with `bits`.
  void keepBits(Reg narrow, int64_t bits);
  void write(unsigned index, Value value, unsigned size);
  // Where to compute what goes to operand `index`: the register itself if it is written whole.
  Register resultFor(unsigned index) const;
  void operate(OpKind kind, unsigned destination, Value a, Value b);

  // x86_integer.cpp
  void move();
  void moveAbsolute();
  void moveExtended();
  void loadAddress();
  void arithmetic();
  void multiplyImmediate();
  void divide();
  void unary();
  void shift();
  void compares();
  void tests();
  void conditionalMove();
  void extendAccumulator();
  void exchange();
  void exchangeAdd();
  void compareExchange();
  void string();

  // x86_control.cpp
  static Condition conditionOf(int64_t code);
  void pushValue(Value value, unsigned size);
  Value popValue(Register dst, unsigned size);
  void push();
  void pop();
  void pushAll();
  void popAll();
  void enter();
  void leave();
  void branches();
  void jumps();
  void calls();
  void returns();
  void callsSystem();
  void halts();
  void prefix();

  // x86_vector.cpp
  unsigned storeSize() const;
  void storesData();
  void storesBit();
  void checksSegment();
  void storesSome();
  void storesAtDi();
  Value element(unsigned index, unsigned number, Register temporary = kOperand);
  void moveVector();
  void moveScalar();
  void moveHalf();
  void pairHalves();
  void insertWord();
  void extractWord();
  void broadcast();
  void exclusiveOr();

  unsigned memory_ = 0;
  bool hasPlace_ = false;
  Place place_;
  // The last four bytes, if the instruction has more.
  int64_t tail_ = 0;
};

}  // namespace stackcheck::isa
