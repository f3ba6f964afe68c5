// What the translations of all instruction sets share: rules that pick a lowering by the name of
// LLVM's opcode, and safe lowerings for the opcodes that need no rule of their own.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "checker/isa/decoder.h"
#include "checker/isa/emitter.h"

namespace stackcheck::isa {

// All that a translation may know beyond the bytes, so that equal encodings lower alike.
struct Context {
  // Arm only: the Thumb bit and bit 1, which literal addressing rounds away.
  uint8_t lowAddressBits = 0;
  uint8_t itState = 0;
};

// What kRelative immediates count from.
enum class Anchor : uint8_t {
  Instruction,
  Page,          // the instruction's 4 KiB page
  Displacement,  // the instruction, plus the signed number in its last four bytes
};

struct Translation {
  std::string_view opcodeName;
  Instruction instruction;
  uint8_t nextItState = 0;
  Anchor anchor = Anchor::Instruction;
  // False where bytes after the instruction had a say.
  bool repeatable = true;
  // Valid until the next translation.
  std::span<const Op> ops;
};

class Translator : protected Emitter {
 public:
  virtual ~Translator() = default;
  Translation translate(std::span<const uint8_t> bytes, Context context);
  // The length that the first bytes announce, or 0 if only decoding tells.
  virtual unsigned lengthOf(std::span<const uint8_t> bytes, Context context) const = 0;
  // The patterns that decide no opcode: misspelt, hidden by an earlier one, or gone from LLVM.
  std::vector<std::string> idlePatterns();

 protected:
  using Lowering = void (Translator::*)();
  struct Rule {
    template <typename Isa, typename Argument = int>
    Rule(const char* patterns, void (Isa::*lower)(), Argument argument = 0)
        : patterns(patterns),
          lower(static_cast<Lowering>(lower)),
          argument(static_cast<int>(argument)) {}
    // Shell patterns, separated by spaces. The first rule that matches wins.
    const char* patterns;
    Lowering lower;
    int argument;
  };

  Translator(const Target& target, RegisterNamer namer, const std::vector<Rule>& rules);

  // Fills in `ops_` and `result_`.
  virtual void lower(std::span<const uint8_t> bytes);
  bool disassemble(Disassembler& disassembler, std::span<const uint8_t> bytes);
  void applyRule();

  // Lowerings for any instruction set.
  void nothing() {}
  void keepsFlags() { in_.setsFlags = false; }
  void pads() { padding_ = true; }
  void mayStop() { ops_.push_back({.kind = OpKind::SystemCall, .flags = Op::kMayStop}); }
  void stops() { append(OpKind::Stop); }
  void returnsFromException() { append(OpKind::ExceptionReturn); }
  void refuses() { unsupported(); }
  // The result register is the rule's argument.
  void systemCall();
  // The outputs are no addresses.
  void computes() { setOutputs({}); }
  // The outputs may hold bits of any input.
  void mixes() { setOutputs(blendInputs()); }
  // An opcode with no rule mixes, unless it may touch memory or the program counter.
  virtual void byDefault();

  // cbz and cbnz, which Thumb shares with AArch64.
  void branchOnZero(Value target);
  // csel, csinc, csinv and csneg, which Armv8.1-M shares with AArch64.
  void selectAltered(Condition condition, unsigned size);
  Value blendInputs();
  virtual void setOutput(Reg reg, Value blend) { spread(reg, blend); }
  void setOutputs(Value blend);
  // Operand `index`, as a general register (which may be the zero register) or an immediate.
  Value input(unsigned index) const;
  Register output(unsigned index = 0) const { return in_[index].reg.number; }
  int64_t immediate(unsigned index) const { return in_[index].immediate; }
  OpKind ruleKind() const { return static_cast<OpKind>(argument_); }
  bool nameHas(std::string_view part) const { return in_.name.find(part) != in_.name.npos; }
  bool usesVectors() const;

  const Target target_;
  Disassembler disassembler_;
  MachineInstruction in_;
  Context context_;
  Translation result_;
  int argument_ = 0;

 private:
  struct Pattern {
    std::string text;
    Lowering lower;
    int argument;
  };
  unsigned patternFor(unsigned opcode);

  std::vector<Pattern> patterns_;
  // By opcode: the index of its pattern, plus one once it is known.
  std::vector<uint16_t> chosen_;
};

std::unique_ptr<Translator> makeTranslator(const Target& target);
std::unique_ptr<Translator> makeArmTranslator(const Target& target);
std::unique_ptr<Translator> makeAArch64Translator(const Target& target);
std::unique_ptr<Translator> makeRiscVTranslator(const Target& target);
std::unique_ptr<Translator> makeX86Translator(const Target& target);

}  // namespace stackcheck::isa
