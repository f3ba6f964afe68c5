#include "checker/isa/translator.h"

#include <fnmatch.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>

namespace stackcheck::isa {

Translator::Translator(const Target& target, RegisterNamer namer, const std::vector<Rule>& rules)
    : Emitter(abiOf(target)),
      target_(target),
      disassembler_(target.machine, target.triple, target.features, namer),
      chosen_(disassembler_.opcodeCount()) {
  for (const Rule& rule : rules) {
    for (llvm::StringRef text : llvm::split(rule.patterns, ' ')) {
      patterns_.push_back({text.str(), rule.lower, rule.argument});
    }
  }
  patterns_.push_back({"*", &Translator::byDefault, 0});
}

unsigned Translator::patternFor(unsigned opcode) {
  if (chosen_[opcode] == 0) {
    const std::string_view name = disassembler_.opcodeName(opcode);
    const auto matches = [name](const Pattern& pattern) {
      // Nearly all patterns fail on a literal letter, which is far cheaper to see than to call for.
      const char differing =
          pattern.text[std::ranges::mismatch(pattern.text, name).in1 - pattern.text.begin()];
      return !llvm::isAlnum(differing) && fnmatch(pattern.text.c_str(), name.data(), 0) == 0;
    };
    chosen_[opcode] = std::ranges::find_if(patterns_, matches) - patterns_.begin() + 1;
  }
  return chosen_[opcode] - 1;
}

std::vector<std::string> Translator::idlePatterns() {
  std::vector<bool> used(patterns_.size());
  for (unsigned opcode = 0; opcode < chosen_.size(); ++opcode) used[patternFor(opcode)] = true;
  std::vector<std::string> idle;
  for (size_t index = 0; index < used.size(); ++index) {
    if (!used[index]) idle.push_back(patterns_[index].text);
  }
  return idle;
}

Translation Translator::translate(std::span<const uint8_t> bytes, Context context) {
  ops_.clear();
  unsupported_ = padding_ = false;
  context_ = context;
  result_ = {};
  result_.instruction.length = std::max(1U, lengthOf(bytes, context));
  lower(bytes);
  if (unsupported_) ops_.assign(1, Op{});
  result_.instruction.padding = padding_ && !unsupported_;
  result_.ops = ops_;
  return result_;
}

void Translator::lower(std::span<const uint8_t> bytes) {
  if (disassemble(disassembler_, bytes)) applyRule();
}

bool Translator::disassemble(Disassembler& disassembler, std::span<const uint8_t> bytes) {
  if (!disassembler.decode(bytes, in_)) {
    unsupported();
    result_.repeatable = false;
    return false;
  }
  result_.opcodeName = in_.name;
  result_.instruction.length = in_.length;
  result_.instruction.usesFloatingPoint = usesVectors();
  return true;
}

void Translator::applyRule() {
  const Pattern& pattern = patterns_[patternFor(in_.opcode)];
  argument_ = pattern.argument;
  (this->*pattern.lower)();
  const auto writesFlags = [](const Op& op) {
    return op.kind == OpKind::Compare || op.kind == OpKind::ChangeFlags;
  };
  if (in_.setsFlags && std::ranges::none_of(ops_, writesFlags)) {
    const bool endsInTransfer = !ops_.empty() && ops_.back().kind >= OpKind::Branch;
    ops_.insert(ops_.end() - endsInTransfer, {.kind = OpKind::ChangeFlags});
  }
}

void Translator::systemCall() {
  unknown(argument_);
  append(OpKind::SystemCall);
}

void Translator::byDefault() {
  if (in_.mayLoad || in_.mayStore || in_.transfersControl) return unsupported();
  mixes();
}

void Translator::branchOnZero(Value target) {
  // Without a register, as for the zero register, a branch would test the flags.
  if (input(0).isConstant()) return branch(Condition::Unknown, target);
  branch(nameHas("CBZ") ? Condition::Equal : Condition::NotEqual, target);
  Op& op = ops_.back();
  op.a = output();
  op.size = in_[0].reg.size;
}

void Translator::selectAltered(Condition condition, unsigned size) {
  Value other = input(2);
  if (nameHas("CSINC")) other = add(kOperand, other, constant(1));
  if (nameHas("CSINV")) other = emit(OpKind::Xor, kOperand, other, constant(-1));
  if (nameHas("CSNEG")) other = emit(OpKind::Subtract, kOperand, {}, other);
  select(output(), std::min(condition, Condition::Always), input(1), other, size);
}

Value Translator::blendInputs() {
  Value blend;
  if (in_.outputs == 0 && in_.implicitOutputs.size() == size_t{in_.setsFlags}) return blend;
  for (unsigned index = in_.outputs; index < in_.count; ++index) {
    if (in_[index].isMemory) continue;
    for (const Reg& part : in_[index].parts) blend = blendRegister(blend, part);
  }
  return blend;
}

void Translator::setOutputs(Value blend) {
  for (unsigned index = 0; index < in_.outputs; ++index) {
    for (const Reg& part : in_[index].parts) setOutput(part, blend);
  }
  for (const Reg& reg : in_.implicitOutputs) {
    if (reg.kind != Reg::Flags) setOutput(reg, blend);
  }
}

Value Translator::input(unsigned index) const {
  const Operand& operand = in_[index];
  return operand.isImmediate ? constant(operand.immediate) : in(operand.reg.number);
}

bool Translator::usesVectors() const {
  return std::any_of(in_.operands.begin(), in_.operands.begin() + in_.count,
                     [](const Operand& operand) { return operand.reg.kind == Reg::Vector; });
}

std::unique_ptr<Translator> makeTranslator(const Target& target) {
  switch (target.machine) {
    case Machine::Arm:
      return makeArmTranslator(target);
    case Machine::AArch64:
      return makeAArch64Translator(target);
    case Machine::RiscV32:
    case Machine::RiscV64:
      return makeRiscVTranslator(target);
    case Machine::I386:
    case Machine::X86_64:
      break;
  }
  return makeX86Translator(target);
}

}  // namespace stackcheck::isa
