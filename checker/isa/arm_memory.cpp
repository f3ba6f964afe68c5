// Arm's loads, stores and vector moves. arm.h has the primer.
#include <llvm/ADT/SmallVector.h>

#include <algorithm>

#include "checker/isa/arm.h"

namespace stackcheck::isa {
namespace {

Reg doubleRegister(unsigned number) {
  return {Reg::Vector, static_cast<Register>(kFirstLane + 2 * (number % 32)), 8};
}

}  // namespace

unsigned ArmTranslator::firstMemoryOperand() const {
  unsigned index = 0;
  while (index < in_.count && !in_[index].isMemory) ++index;
  return index;
}

// The offset whose operands start at `index`.
Value ArmTranslator::offsetAt(unsigned index, unsigned size, bool& subtracts) {
  if (index >= in_.count || !in_[index].isMemory) return {};
  const bool indexed = in_[index].reg.kind == Reg::General || in_[index].reg.kind == Reg::Pc;
  const int64_t code = static_cast<int32_t>(immediate(in_[index].isImmediate ? index : index + 1));
  switch (argument_) {
    case kScaled:
      return constant(code * size);
    case kWords:
      return constant(code * 4);
    case kMode2:
      subtracts = code >> 12 & 1;
      return indexed ? shifted(kOperand, read(index), code >> 13 & 7, constant(code & 0xfff))
                     : constant(code & 0xfff);
    case kMode3:
      subtracts = code >> 8 & 1;
      return indexed ? read(index) : constant(code & 0xff);
    case kMode5:
      subtracts = code >> 8 & 1;
      return constant((code & 0xff) * std::min(size, 4U));
    default:
      // LLVM writes #-0 as the lowest integer.
      return indexed ? shiftLeft(kOperand, read(index), code)
                     : constant(code == INT32_MIN ? 0 : code);
  }
}

// [rn, offset];  [rn, offset]!;  [rn], offset
ArmTranslator::Access ArmTranslator::beginAccess(unsigned size) {
  const unsigned first = firstMemoryOperand();
  const bool literal = in_[first].isImmediate;
  Access access;
  access.step = offsetAt(literal ? first : first + 1, size, access.subtracts);
  if (access.step.isConstant() && access.subtracts) {
    if (access.step.relative) unsupported();
    access.step.constant = -access.step.constant;
    access.subtracts = false;
  }
  const Value base = literal || in_[first].reg.kind == Reg::Pc ? alignedPc() : read(first);
  if (!in_[first].isTied) {
    if (access.subtracts) {
      return {at(emit(OpKind::Subtract, kAddress, base, access.step))};
    }
    const bool direct = access.step.isConstant() && !access.step.relative;
    return {direct ? at(base, access.step.constant) : at(add(kAddress, base, access.step))};
  }
  if (base.isConstant()) unsupported();
  access.place = at(base);
  access.base = base.reg;
  if (nameHas("_POST") || nameHas("_post")) {
    // The load may overwrite the index.
    if (!access.step.isConstant()) access.step = copy(kOperand, access.step);
    return access;
  }
  finishAccess(access);
  return {access.place};
}

void ArmTranslator::finishAccess(const Access& access) {
  if (access.subtracts) {
    emit(OpKind::Subtract, access.base, in(access.base), access.step);
  } else {
    add(access.base, in(access.base), access.step);
  }
}

// Of one register: the mnemonic ends in B or H, or in one of those and the T of unprivileged forms.
unsigned ArmTranslator::accessSize() const {
  if (in_.name == "VLDRD" || in_.name == "VSTRD") return 8;
  std::string_view mnemonic = in_.name.substr(in_.name.find_first_of("LS"));
  mnemonic = mnemonic.substr(0, mnemonic.find_first_of("_irsp"));
  if (mnemonic.ends_with('T')) mnemonic.remove_suffix(1);
  return mnemonic.ends_with('B') ? 1 : mnemonic.ends_with('H') ? 2 : 4;
}

void ArmTranslator::transfer() {
  const bool loads = nameHas("LD");
  const bool hasStatus = !loads && nameHas("EX");
  const unsigned memory = firstMemoryOperand();
  const unsigned size = accessSize();
  const bool writesBack = in_[memory].isTied;
  llvm::SmallVector<Reg, 2> registers;
  for (unsigned index = !loads && (writesBack || hasStatus); index < memory - (loads && writesBack);
       ++index) {
    registers.append(in_[index].parts.begin(), in_[index].parts.end());
  }
  const auto isUnpredictable = [&](Reg reg) {
    return (writesBack && reg.number == output(memory)) ||
           (reg.kind == Reg::Pc && size * registers.size() != 4);
  };
  if (registers.empty() || std::ranges::any_of(registers, isUnpredictable)) return unsupported();

  const Access access = beginAccess(size);
  Place place = access.place;
  if (loads && registers.size() == 2 && registers[0].number == place.base) {
    place.base = copy(kAddress, in(place.base)).reg;
  }
  bool jumps = false;
  for (const Reg& reg : registers) {
    if (reg.kind == Reg::Pc) {
      jumps = loads;
      loads ? void(load(kData, place, size)) : store(place, pc(), size);
    } else if (loads) {
      loadRegister(reg, place, size, nameHas("LDRS"));
    } else if (hasStatus) {
      // An exclusive store may fail.
      spread(place, size, in(reg.number), true);
    } else {
      storeRegister(place, reg, size);
    }
    place.offset += size;
  }
  finishAccess(access);
  if (hasStatus) spread(in_[0].reg, {});
  if (jumps) jump(in(kData));
}

// push, pop, and ldm, stm, vldm and vstm: Increment or Decrement, After or Before.
void ArmTranslator::transferList() {
  const bool onStack = in_.name == "tPUSH" || in_.name == "tPOP";
  const bool loads = in_.name == "tPOP" || nameHas("LDM");
  const bool decrements = in_.name == "tPUSH" || nameHas("DB") || nameHas("MDA");
  const Register base = onStack ? kSp : output();
  const unsigned first = onStack ? 0 : in_.outputs + 1;
  const std::span list =
      std::span(in_.operands).first(in_.count).subspan(std::min(first, in_.count));
  const auto holds = [&](auto test) {
    return std::ranges::any_of(list, [&](const Operand& operand) { return test(operand.reg); });
  };
  const bool holdsBase = holds([&](Reg reg) { return reg.number == base; });
  const bool jumps = loads && holds([](Reg reg) { return reg.kind == Reg::Pc; });
  const bool savesLink = !loads && holds([](Reg reg) { return reg.number == kLr; });
  // With a ^ and no PC, the registers are those of user mode.
  if (base == kNoRegister || list.empty() || (in_.name.starts_with("sys") && !jumps)) {
    return unsupported();
  }
  const bool writesBack = onStack || in_.outputs > 0 || (in_.name == "tLDMIA" && !holdsBase);
  const unsigned size = std::max<unsigned>(list[0].reg.size, 4);
  // fldmx and fstmx leave room for one more word.
  const auto total = static_cast<int64_t>(size * list.size() + (nameHas("MX") ? 4 : 0));

  Place place{holdsBase ? copy(kAddress, in(base)).reg : base, decrements ? -total : 0,
              savesLink ? uint8_t{Op::kSave} : uint8_t{0}};
  if (nameHas("MIB") || nameHas("MDA")) place.offset += 4;
  if (writesBack && decrements) {
    advance(base, -total);
    if (!holdsBase) place.offset += total;
  }
  for (const Operand& operand : list) {
    Reg reg = operand.reg;
    if (reg.kind == Reg::Pc) reg = generalRegister(loads ? kData : copy(kData, pc()).reg, 4);
    if (!loads && reg.number == base) reg.number = kAddress;
    loads ? loadRegister(reg, place, size) : storeRegister(place, reg, size);
    place.offset += size;
  }
  if (writesBack && !decrements) advance(base, total);
  if (jumps) in_.name.starts_with("sys") ? returnsFromException() : jump(in(kData));
}

void ArmTranslator::swap() {
  const unsigned size = in_.name == "SWPB" ? 1 : 4;
  load(kData, at(read(2)), size);
  store(at(read(2)), read(1), size);
  copy(output(), in(kData));
}

// vstr fpcxtns, [sp, #-4]!
void ArmTranslator::transferSystem() {
  const Access access = beginAccess(4);
  if (in_.name.starts_with("VSTR")) clobber(access.place, 4);
  finishAccess(access);
}

// ldc and stc move as many words as the coprocessor wants.
void ArmTranslator::transferCoprocessor() {
  const auto base = static_cast<Register>(field(16, 4));
  const int64_t offset = int64_t{field(0, 8)} * (field(23, 1) ? 4 : -4);
  const bool stores = !field(20, 1);
  const bool writesBack = field(21, 1);
  if (base == 15 && (stores || writesBack)) return unsupported();
  if (stores) clobber({base, field(24, 1) ? offset : 0, Op::kRepeated}, 4);
  if (writesBack) advance(base, offset);
}

void ArmTranslator::saveLazily() {
  constexpr unsigned kFloatingPointContext = 0x88;
  clobber(at(read(0)), kFloatingPointContext);
}

// Neon's vld1 to vld4 and vst1 to vst4. The encoding is far more regular than LLVM's operands.
void ArmTranslator::transferStructures() {
  // By the type field: how many registers move, and how many they span.
  static constexpr std::array<uint8_t, 16> kCounts{4, 4, 4, 4, 3, 3, 3, 1, 2, 2, 2};
  static constexpr std::array<uint8_t, 16> kSpans{4, 7, 4, 4, 3, 5, 3, 1, 2, 3, 2};
  const bool loads = field(21, 1);
  const bool whole = !field(23, 1);
  const unsigned first = field(22, 1) << 4 | field(12, 4);
  const unsigned elements = field(8, 2) + 1;
  const unsigned elementShift = field(10, 2) == 3 ? std::min(field(6, 2), 2U) : field(10, 2);
  const unsigned size = whole ? 8 * kCounts[field(8, 4)] : elements << elementShift;
  const unsigned span = whole ? kSpans[field(8, 4)] : 2 * elements;
  const auto base = static_cast<Register>(field(16, 4));
  const auto index = static_cast<Register>(field(0, 4));
  if (base == 15 || (whole && first + span > 32)) return unsupported();

  const Place place{base};
  Value blend = loads && !(whole && in_.name[3] == '1') ? blendMemory({}, place, size) : Value{};
  for (unsigned number = 0; number < span; ++number) {
    const Reg reg = doubleRegister(first + number);
    if (whole && in_.name[3] == '1') {
      loads ? loadRegister(reg, place + 8 * number, 8) : storeRegister(place + 8 * number, reg, 8);
    } else if (loads) {
      spread(reg, blend, true);
    } else {
      blend = blendRegister(blend, reg);
    }
  }
  if (!loads && !blend.isZero()) spread(place, size, blend);
  if (index != 15) add(base, in(base), index == kSp ? constant(size) : in(index));
}

// Any MVE access may be predicated, so what it overwrites may also stay.
void ArmTranslator::transferMve() {
  const unsigned memory = firstMemoryOperand();
  const bool loads = in_.name.starts_with("MVE_VLD");
  const bool interleaves = in_.name[7] != 'R';
  const std::string_view shape = in_.name.substr(8, in_.name.find('_', 8) - 8);
  unsigned size = 16;
  if (interleaves) size = 16 * (in_.name[7] - '0');
  if (!interleaves && shape.starts_with('B'))
    size = shape.ends_with("32") ? 4 : shape.ends_with("16") ? 8 : 16;
  if (!interleaves && shape.starts_with('H') && shape.ends_with("32")) size = 8;
  const Operand& data = in_[!interleaves && in_[memory].isTied ? 1 : !loads && in_[memory].isTied];

  Access access;
  if (nameHas("_qi")) {
    access.place = at(mix(kAddress, blendRegister({}, in_[memory].reg)));
    if (in_[memory].isTied) spread(in_[memory].reg, in(kAddress));
  } else if (nameHas("_rq")) {
    access.place = somewhereFrom(read(memory));
  } else if (interleaves) {
    access = {at(read(memory)), in_[memory].isTied ? output(memory) : kNoRegister, constant(size)};
  } else {
    access = beginAccess(size);
  }
  Value blend = loads ? blendMemory({}, access.place, size) : Value{};
  for (const Reg& reg : data.parts) {
    loads ? spread(reg, blend, true) : void(blend = blendRegister(blend, reg));
  }
  if (!loads) spread(access.place, size, blend, true);
  finishAccess(access);
}

// vmov d0, r0, r1 and the like: the inputs' words go to the outputs' words, in order.
void ArmTranslator::moveWords() {
  llvm::SmallVector<Register, 4> words;
  for (unsigned index = 0; index < in_.count; ++index) {
    const Reg reg = in_[index].reg;
    if (reg.number == kNoRegister) return unsupported();
    for (unsigned word = 0; word < laneCount(reg); ++word) words.push_back(lane(reg, word));
  }
  const size_t half = words.size() / 2;
  for (size_t word = 0; word < half; ++word) copy(words[word], in(words[half + word]));
}

void ArmTranslator::moveLane() {
  if (in_[0].reg.kind == Reg::Vector) {
    copy(lane(in_[0].reg, immediate(3)), read(2));
  } else {
    copy(output(), in(lane(in_[1].reg, immediate(2))));
  }
}

void ArmTranslator::duplicate() { fillLanes(in_[0].reg, read(1)); }

// vmov q0, q1 is vorr q0, q1, q1.
void ArmTranslator::orVectors() {
  output(1) == output(2) ? copyVector(in_[0].reg, in_[1].reg) : mixes();
}

}  // namespace stackcheck::isa
