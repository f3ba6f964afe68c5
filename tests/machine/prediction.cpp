#include "tests/machine/prediction.h"

#include <llvm/Support/MathExtras.h>

namespace stackcheck::test {
namespace {

uint64_t cut(uint64_t value, unsigned size) {
  return value & llvm::maskTrailingOnes<uint64_t>(8 * size);
}
int64_t signedOf(uint64_t value, unsigned size) { return llvm::SignExtend64(value, 8 * size); }

std::optional<bool> holds(Condition condition, std::optional<Flags> flags) {
  if (condition == Condition::Always) return true;
  if (condition == Condition::Unknown || !flags) return std::nullopt;
  const auto [negative, zero, borrow, overflow] = *flags;
  const bool tests[] = {zero,
                        !borrow,
                        negative,
                        overflow,
                        !borrow && !zero,
                        negative == overflow,
                        !zero && negative == overflow};
  const auto code = static_cast<unsigned>(condition);
  return tests[code / 2] != (code % 2 == 1);
}

Flags flagsOf(uint64_t a, uint64_t b, unsigned size) {
  const bool negative = signedOf(a - b, size) < 0;
  return {negative, cut(a - b, size) == 0, cut(a, size) < cut(b, size),
          negative != (signedOf(a, size) < signedOf(b, size))};
}

uint64_t calculate(OpKind kind, uint64_t a, uint64_t b, unsigned size) {
  switch (kind) {
    case OpKind::Add:
      return a + b;
    case OpKind::Subtract:
      return a - b;
    case OpKind::Multiply:
      return a * b;
    case OpKind::And:
      return a & b;
    case OpKind::Or:
      return a | b;
    case OpKind::Xor:
      return a ^ b;
    case OpKind::ShiftLeft:
      return b > 63 ? 0 : a << b;
    case OpKind::ShiftRight:
      return b > 63 ? 0 : cut(a, size) >> b;
    case OpKind::ShiftRightSigned:
      return signedOf(a, size) >> std::min<uint64_t>(b, 63);
    default:
      return b;
  }
}

class Predictor {
 public:
  Predictor(const Emulator& before, Address address, unsigned length)
      : before_(before), abi_(before.abi()), address_(address), after_(address + length) {
    for (const Register reg : before.registers()) result.registers[reg] = before.get(reg);
    result.flags = before.flags();
    result.next = {after_};
  }

  void apply(const Op& op) {
    const Predicted a = op.a == kNoRegister ? 0 : result.registers[op.a];
    const Predicted b = op.b == kNoRegister ? op.immediate : result.registers[op.b];
    const Predicted place = a ? Predicted(word(*a + op.immediate)) : std::nullopt;
    switch (op.kind) {
      case OpKind::Mix:
      case OpKind::Unknown:
        return set(op.dst, {}, op.size);
      case OpKind::Divide:
        return set(op.dst, a && b && *b != 0 ? Predicted(*a / *b) : std::nullopt, op.size);
      case OpKind::SignExtend:
        return set(op.dst, b ? Predicted(signedOf(*b, op.size)) : b, abi_.wordSize);
      case OpKind::Select: {
        const auto picksA = holds(op.condition, result.flags);
        return set(op.dst, !picksA ? Predicted() : *picksA ? a : b, op.size);
      }
      case OpKind::Load:
        return set(op.dst, place ? before_.read(*place, op.size) : place, op.size);
      case OpKind::Store:
        result.storesAnywhere |= !place || (op.flags & Op::kRepeated);
        if (!result.storesAnywhere) store(*place, op.b == kNoRegister ? Predicted() : b, op.size);
        return;
      case OpKind::CopyMemory:
        result.storesAnywhere = true;
        return;
      case OpKind::Compare:
        result.flags = a && b ? std::optional(flagsOf(*a, *b, op.size)) : std::nullopt;
        return;
      case OpKind::ChangeFlags:
        return result.flags.reset();
      case OpKind::WriteSystem:
        return;
      case OpKind::Call:
        link(op.dst);
        [[fallthrough]];
      case OpKind::Branch:
      case OpKind::Jump:
        return go(op, b);
      default:
        return set(op.dst, a && b ? Predicted(calculate(op.kind, *a, *b, op.size)) : std::nullopt,
                   op.size);
    }
  }

  Prediction result;

 private:
  uint64_t word(uint64_t value) const { return cut(value, abi_.wordSize); }

  void set(Register reg, Predicted value, unsigned size) {
    result.registers[reg] = value ? Predicted(cut(*value, size)) : value;
  }

  void store(Address place, Predicted value, unsigned size) {
    for (unsigned byte = 0; byte < size; ++byte) {
      result.storedBytes[place + byte] =
          value ? std::optional<uint8_t>(*value >> 8 * byte) : std::nullopt;
    }
  }

  void link(Register dst) {
    if (dst != kNoRegister) return set(dst, after_, abi_.wordSize);
    const Address top = word(*result.registers[abi_.stackPointer] - abi_.wordSize);
    result.registers[abi_.stackPointer] = top;
    store(top, after_, abi_.wordSize);
  }

  void go(const Op& op, Predicted target) {
    auto taken = holds(op.condition, result.flags);
    if (op.kind == OpKind::Branch && op.a != kNoRegister) {
      taken = (cut(before_.get(op.a), op.size) == 0) == (op.condition == Condition::Equal);
    }
    if (taken == false) return;
    if (taken || !target) result.next.clear();
    if (!target) return;
    if (op.flags & Op::kKeepsMode) *target = (*target & ~Address{1}) | (address_ & 1);
    // RISC-V drops bit 0 of a target.
    if (abi_.globalPointer != kNoRegister) *target &= ~Address{1};
    result.next.push_back(word(*target));
  }

  const Emulator& before_;
  const Abi& abi_;
  const Address address_;
  const Address after_;
};

}  // namespace

Prediction predict(const Emulator& before, Address address, Instruction instruction,
                   std::span<const Op> ops) {
  Predictor predictor(before, address, instruction.length);
  if (holds(instruction.predicate, before.flags()) == true) {
    for (const Op& op : ops) predictor.apply(op);
  }
  return predictor.result;
}

}  // namespace stackcheck::test
