// LLVM's disassembler behind plain types, so that no translation includes LLVM's MC headers.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "checker/image/target.h"
#include "checker/isa/op.h"

namespace stackcheck::isa {

// A machine register in the terms of op.h.
struct Reg {
  enum Kind : uint8_t { Other, General, Zero, Pc, Vector, Flags, Unsupported };
  Kind kind = Other;
  // Of a vector, its first lane.
  Register number = kNoRegister;
  uint8_t size = 0;
  // x86's ah to dh.
  bool highByte = false;
};

// Gives the meaning of one of LLVM's register names.
using RegisterNamer = Reg (*)(std::string_view name);

struct Operand {
  int64_t immediate = 0;
  Reg reg;
  // All the registers of a pair or a list. `reg` is the first.
  std::span<const Reg> parts;
  bool isImmediate = false;
  bool isMemory = false;
  // An input that the instruction also writes, such as a base register with write-back.
  bool isTied = false;
};

struct MachineInstruction {
  // Arm's vldm has the most: a base, twice, and 32 registers.
  static constexpr unsigned kMostOperands = 40;

  unsigned opcode = 0;
  std::string_view name;
  unsigned length = 0;
  // Outputs come first. Arm's condition and its S bit are not among them.
  std::array<Operand, kMostOperands> operands;
  unsigned count = 0;
  unsigned outputs = 0;
  std::vector<Reg> implicitOutputs;
  Condition condition = Condition::Always;
  bool setsFlags = false;
  // The flags are set by an S bit, which an IT block turns off in 16-bit encodings.
  bool hasFlagsSwitch = false;
  bool mayLoad = false;
  bool mayStore = false;
  bool transfersControl = false;
  bool hasRepeatPrefix = false;

  const Operand& operator[](unsigned index) const { return operands.at(index); }
};

class Disassembler {
 public:
  // Throws InputError if LLVM doesn't know the triple.
  Disassembler(Machine machine, const std::string& triple, const std::string& features,
               RegisterNamer namer);
  ~Disassembler();

  bool decode(std::span<const uint8_t> bytes, MachineInstruction& instruction);
  unsigned opcodeCount() const;
  // Ends in a NUL.
  std::string_view opcodeName(unsigned opcode) const;

 private:
  struct Llvm;
  std::span<const Reg> partsOf(unsigned llvmRegister);

  std::unique_ptr<Llvm> llvm_;
  RegisterNamer namer_;
  std::vector<std::vector<Reg>> registers_;
};

// The number in a name such as "R12", or -1 unless the name is `prefix` and a number.
int numberAfter(std::string_view prefix, std::string_view name);
Reg generalRegister(int number, unsigned size);
Reg vectorRegister(int number, unsigned size);

}  // namespace stackcheck::isa
