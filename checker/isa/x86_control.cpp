// x86's stack instructions and control flow. x86.h has the primer.
#include "checker/isa/x86.h"

namespace stackcheck::isa {

Condition X86Translator::conditionOf(int64_t code) {
  using enum Condition;
  static constexpr std::array kConditions{
      Overflow, NoOverflow,  Below,   AboveOrEqual, Equal, NotEqual,       BelowOrEqual, Above,
      Negative, NotNegative, Unknown, Unknown,      Less,  GreaterOrEqual, LessOrEqual,  Greater};
  return kConditions[code & 15];
}

void X86Translator::pushValue(Value value, unsigned size) {
  if (value.reg == abi_.stackPointer) value = copy(kData, value);
  advance(abi_.stackPointer, -int64_t{size});
  store({abi_.stackPointer}, value, size);
}

Value X86Translator::popValue(Register dst, unsigned size) {
  load(dst, {abi_.stackPointer}, size);
  if (dst != abi_.stackPointer) advance(abi_.stackPointer, size);
  return in(dst);
}

// With no operand, the flags or a segment register.
void X86Translator::push() {
  pushValue(in_.count == 0 ? unknown(kData) : read(0, width()), width());
}

void X86Translator::pop() {
  const Value value = popValue(in_.count == 0 ? kData : resultFor(0), width());
  if (in_.count > 0 && value.reg == kData) write(0, value, width());
}

void X86Translator::pushAll() {
  copy(kOperand, in(kSp));
  for (Register reg = kAx; reg <= kDi; ++reg) pushValue(in(reg == kSp ? kOperand : reg), word_);
}

void X86Translator::popAll() {
  for (Register reg = kDi + 1; reg-- > kAx;) popValue(reg == kSp ? kData : reg, word_);
}

void X86Translator::enter() {
  // LLVM ignores a prefix that makes this or leave 16 bits wide.
  if (immediate(1) != 0 || in_.length != 4) return unsupported();
  pushValue(in(named(kBp)), word_);
  copy(named(kBp), in(abi_.stackPointer));
  advance(abi_.stackPointer, -(immediate(0) & 0xffff));
}

void X86Translator::leave() {
  if (in_.length != 1) return unsupported();
  copy(abi_.stackPointer, in(named(kBp)));
  popValue(named(kBp), word_);
}

void X86Translator::branches() {
  Condition condition = Condition::Unknown;
  if (in_.name.starts_with("JMP")) condition = Condition::Always;
  if (in_.name.starts_with("JCC")) condition = conditionOf(immediate(1));
  if (in_.name.starts_with("LOOP")) advance(named(kCx), -1);
  if (in_.name.starts_with("XBEGIN")) mix(named(kAx), in(named(kAx)));
  // Prefixes can make a short branch longer than a displacement.
  if (!in_.name.ends_with('4')) tail_ = INT64_MAX;
  branch(condition, afterInstruction(immediate(0)));
}

void X86Translator::jumps() { jump(read(0, word_)); }

void X86Translator::calls() {
  call(kNoRegister, nameHas("pcrel") ? afterInstruction(immediate(0)) : read(0, word_));
}

// ret $8 also pops the arguments.
void X86Translator::returns() {
  load(kData, {abi_.stackPointer});
  advance(abi_.stackPointer, word_ + (immediate(0) & 0xffff));
  jump(in(kData));
}

void X86Translator::callsSystem() {
  if (in_.name == "SYSCALL") {
    constexpr Register kR11 = 11;
    unknown(named(kCx));
    if (word_ == 8) unknown(kR11);
  }
  argument_ = named(kAx);
  systemCall();
}

void X86Translator::halts() {
  padding_ = in_.name == "INT3";
  mayStop();
}

// LLVM makes an instruction of lock, and of the hints before it. Any other lone prefix is an error.
void X86Translator::prefix() {
  result_.repeatable = in_.name == "LOCK_PREFIX" && in_.length == 1;
  if (!nameHas("LOCK") && !in_.name.starts_with('X') && !in_.name.starts_with("REP")) unsupported();
}

}  // namespace stackcheck::isa
