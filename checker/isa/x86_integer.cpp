// x86's moves, arithmetic and string instructions. x86.h has the primer.
#include <llvm/Support/MathExtras.h>

#include "checker/isa/x86.h"

namespace stackcheck::isa {

void X86Translator::move() {
  const unsigned size = in_.name.starts_with("MOVNTImr") ? 4 : width();
  const Register dst = resultFor(0);
  const Value value = read(last(), size, dst);
  if (dst == kData || !isMemory(last())) write(0, value, size);
  padding_ = ops_.empty();
}

// mov eax, gs:[0x14]
void X86Translator::moveAbsolute() {
  const Reg accumulator = generalRegister(named(kAx), width());
  const Place place{kNoRegister, immediate(0),
                    in_[1].reg.size == kThreadSegment ? uint8_t{Op::kThreadLocal} : uint8_t{0}};
  if (!nameHas("ao")) return storeRegister(place, accumulator, width());
  write(accumulator, load(kData, place, width()));
}

void X86Translator::moveExtended() {
  const bool isSigned = in_.name[3] == 'S';
  const char bits = in_.name[std::string_view("MOVZX32rm").size()];
  const unsigned size = bits == '8' ? 1 : bits == '1' ? 2 : 4;
  const Register dst = resultFor(0);
  Value value = read(1, size, dst);
  if (isSigned || !isMemory(1)) value = extend(dst, value, size, isSigned);
  if (isSigned || dst == kData) write(in_[0].reg, value);
}

void X86Translator::loadAddress() {
  const Place place = addressAt(1);
  const Value address = add(resultFor(0), in(place.base), offsetOf(place), in_[0].reg.size);
  if (address.reg == kData) write(in_[0].reg, address);
  padding_ = ops_.empty();
}

void X86Translator::arithmetic() {
  const unsigned size = width();
  // The short forms leave the accumulator unsaid.
  if (in_.count == 1) {
    in_.operands[1] = in_[0];
    in_.operands[0] = {.reg = generalRegister(named(kAx), size)};
    in_.count = 2;
    memory_ = in_.count;
  }
  const unsigned left = in_.outputs;
  const unsigned right = next(left);
  const Value a = read(left, size, kData);
  const Value b = read(right, size);
  if (ruleKind() == OpKind::And && size < 4 && !hasMemory() && b.isConstant() &&
      a.reg == output()) {
    return keepBits(in_[0].reg, b.constant);
  }
  const bool cancels = ruleKind() == OpKind::Xor || ruleKind() == OpKind::Subtract;
  if (cancels && a.reg == b.reg) return write(0, constant(0), size);
  if (ruleKind() == OpKind::Subtract && in_.setsFlags) compare(a, b, size);
  if (ruleKind() == OpKind::Subtract && b.isConstant()) {
    return operate(OpKind::Add, 0, a, constant(-b.constant));
  }
  operate(ruleKind(), 0, a, b);
}

void X86Translator::multiplyImmediate() {
  operate(OpKind::Multiply, 0, read(1, width()), read(last(), width()));
}

// The dividend is rdx:rax, so the quotient is known only where rdx is 0.
void X86Translator::divide() {
  if (width() != word_) return computes();
  const Value quotient = emit(OpKind::Divide, named(kAx), in(named(kAx)), read(0, word_));
  add(named(kAx), quotient, emit(OpKind::Multiply, kOperand, in(named(kDx)), unknown(kOperand)));
  unknown(named(kDx));
}

void X86Translator::unary() {
  const Value value = read(last(), width());
  if (in_.name.starts_with("NEG")) return operate(OpKind::Subtract, 0, {}, value);
  if (in_.name.starts_with("NOT")) return operate(OpKind::Xor, 0, value, constant(-1));
  operate(OpKind::Add, 0, value, constant(in_.name.starts_with("INC") ? 1 : -1));
}

// By an immediate, by 1, by cl, or by any register (shlx).
void X86Translator::shift() {
  const int64_t mask = width() == 8 ? 63 : 31;
  const unsigned source = in_.outputs;
  Value count = nameHas("CL") ? in(named(kCx)) : constant(1);
  if (next(source) < in_.count) count = input(next(source));
  count = count.isConstant() ? constant(count.constant & mask)
                             : emit(OpKind::And, kOperand, count, constant(mask));
  operate(ruleKind(), 0, read(source, width(), kData), count);
}

void X86Translator::compares() {
  const Value a = in_.count == 1 ? in(named(kAx)) : read(0, width(), kData);
  compare(a, read(last(), width()), width());
}

void X86Translator::tests() {
  if (in_.count == 2 && output(0) == output(1) && in_[0].reg.highByte == in_[1].reg.highByte) {
    compare(read(0, width()), {}, width());
  }
}

void X86Translator::conditionalMove() {
  const Register dst = resultFor(0);
  select(dst, conditionOf(immediate(last())), read(2, width()), input(1), width());
  if (dst == kData) write(in_[0].reg, in(dst));
}

void X86Translator::extendAccumulator() {
  const Register accumulator = named(kAx);
  write(generalRegister(accumulator, 2 * argument_),
        extend(kData, in(accumulator), argument_, true));
}

void X86Translator::exchange() {
  const unsigned size = width();
  if (nameHas("ar")) in_.operands[1].reg = generalRegister(named(kAx), size);
  const unsigned other = hasMemory() ? memory_ : 1;
  const Value old = copy(kData, read(other, size, kData));
  write(other, read(0, size), size);
  write(0, old, size);
}

void X86Translator::exchangeAdd() {
  if (!hasMemory()) return mixes();
  const unsigned size = width();
  const Value old = read(memory_, size, kData);
  store(memory(), add(kOperand, old, read(0, size), size), size);
  write(0, old, size);
}

void X86Translator::compareExchange() {
  const bool pair = in_.name.ends_with('B');
  const unsigned size = !pair ? width() : nameHas("16B") ? 16 : 8;
  const Value offered = pair ? mix(kOperand, in(named(kBx)), in(named(kCx))) : read(last(), size);
  const Value old = hasMemory() ? blendMemory({}, memory(), size) : copy(kData, input(0));
  hasMemory() ? spread(memory(), size, offered, true) : spread(in_[0].reg, offered, true);
  mix(named(kAx), in(named(kAx)), old);
  if (pair) mix(named(kDx), in(named(kDx)), old);
}

void X86Translator::string() {
  const unsigned size = 1U << std::string_view("BWLQ").find(in_.name.back());
  const std::string_view kind = in_.name.substr(0, 4);
  const Register source = named(kSi);
  const Register destination = named(kDi);
  const Register counter = named(kCx);
  const bool searches = kind == "SCAS" || kind == "CMPS";
  const bool repeats = in_.hasRepeatPrefix;
  Value bytes = constant(size);
  if (repeats)
    bytes = searches ? unknown(kOperand) : shiftLeft(kOperand, in(counter), llvm::Log2_32(size));

  if (kind == "MOVS" && repeats) {
    emit(OpKind::CopyMemory, destination, in(source), bytes);
  } else if (kind == "MOVS") {
    store({destination}, load(kData, {source}, size), size);
  } else if (kind == "STOS") {
    store({destination, 0, repeats ? uint8_t{Op::kRepeated} : uint8_t{0}}, in(named(kAx)), size);
  } else if (kind == "LODS") {
    const Place place = repeats ? somewhereFrom(in(source)) : Place{source};
    write(generalRegister(named(kAx), size), load(kData, place, size));
  }
  if (kind != "STOS" && kind != "SCAS") add(source, in(source), bytes);
  if (kind != "LODS") add(destination, in(destination), bytes);
  if (repeats) searches ? unknown(counter) : copy(counter, {});
}

}  // namespace stackcheck::isa
