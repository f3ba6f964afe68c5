// AArch64.
//
// There are 31 registers, x0 to x30, with x30 the link register. Number 31 is SP or a zero
// register, depending on the instruction. w0 is the low half of x0, and writing it clears the upper
// half. The program counter is no register: adr and adrp read it, the second rounded down to a 4
// KiB page.
//
// All instructions are 4 bytes long. Only those that end in S set the flags, and cmp is subs with
// the zero register as its result. The last input of arithmetic may be shifted or extended on its
// way in. Loads and stores move one register or a pair, and may write their address back to the
// base before (pre) or after (post) the access.
//
// b0, h0, s0, d0 and q0 are ever more of vector 0, and writing one clears the rest. SVE's z0
// extends it to a size that only the processor knows.
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <bit>

#include "checker/isa/translator.h"

namespace stackcheck::isa {
namespace {

constexpr Register kLr = 30;

Reg nameRegister(std::string_view name) {
  if (name == "FP") return generalRegister(29, 8);
  if (name == "LR") return generalRegister(kLr, 8);
  if (name == "SP" || name == "WSP") return generalRegister(31, name == "SP" ? 8 : 4);
  if (name == "XZR") return {Reg::Zero, kNoRegister, 8};
  if (name == "WZR") return {Reg::Zero, kNoRegister, 4};
  if (name == "NZCV") return {Reg::Flags};
  const int number = numberAfter(name.substr(0, 1), name);
  if (number < 0) return {};
  if (name[0] == 'X' || name[0] == 'W') return generalRegister(number, name[0] == 'X' ? 8 : 4);
  const size_t sizeShift = std::string_view("BHSDQ").find(name[0] == 'Z' ? 'Q' : name[0]);
  return sizeShift == name.npos ? Reg{} : vectorRegister(number, 1U << sizeShift);
}

// A run of ones, rotated within an element that repeats across the word.
int64_t bitmaskOf(int64_t encoded) {
  const unsigned ones = encoded & 63;
  const unsigned bits =
      std::bit_floor((static_cast<unsigned>(encoded) >> 6 & 64) | (~ones & 63) | 1);
  uint64_t mask = llvm::maskTrailingOnes<uint64_t>((ones & (bits - 1)) + 1);
  for (unsigned filled = bits; filled < 64; filled *= 2) mask |= mask << filled;
  return static_cast<int64_t>(std::rotr(mask, static_cast<int>(encoded >> 6 & 63)));
}

class AArch64Translator final : public Translator {
 public:
  explicit AArch64Translator(const Target& target) : Translator(target, nameRegister, rules()) {}
  unsigned lengthOf(std::span<const uint8_t>, Context) const override { return 4; }

 private:
  static std::vector<Rule> rules() {
    using T = AArch64Translator;
    return {
        {"ADD[WX]r* ADDS[WX]r*", &T::addOrSubtract, OpKind::Add},
        {"SUB[WX]r* SUBS[WX]r*", &T::addOrSubtract, OpKind::Subtract},
        {"AND[WX]r* ANDS[WX]r* BIC[WX]r* BICS[WX]r*", &T::logical, OpKind::And},
        {"ORR[WX]r* ORN[WX]r*", &T::logical, OpKind::Or},
        {"EOR[WX]r* EON[WX]r*", &T::logical, OpKind::Xor},
        {"MOV[ZNK][WX]i", &T::moveWide},
        {"ADR ADRP", &T::address},
        {"UBFM?ri", &T::bitField, OpKind::ShiftRight},
        {"SBFM?ri", &T::bitField, OpKind::ShiftRightSigned},
        {"LSLV?r", &T::shift, OpKind::ShiftLeft},
        {"LSRV?r", &T::shift, OpKind::ShiftRight},
        {"ASRV?r", &T::shift, OpKind::ShiftRightSigned},
        {"UDIVXr", &T::divide},
        {"MADD?rrr [SU]MADDLrrr", &T::multiplyAccumulate, OpKind::Add},
        {"MSUB?rrr [SU]MSUBLrrr", &T::multiplyAccumulate, OpKind::Subtract},
        {"CSEL?r CSIN[CV]?r CSNEG?r", &T::conditionalSelect},
        {"ADD[VP]L_XXI ADDS[VP]L_XXI", &T::addScalable},
        {"MRS", &T::readSystem},
        {"[SU]DIV?r [SU]MULHrr CL[SZ]?r FADD* FSUB* FMUL* FDIV* FSQRT* FMADD* FMSUB* FNM* FML[AS]* "
         "FCVT* "
         "FRINT* [SU]CVTF* CM[EGHLT]*v* PACGA",
         &T::computes},

        {"B Bcc BCcc CBZ? CBNZ? TBZ? TBNZ?", &T::branches},
        {"BL BLR BLRA*", &T::calls},
        {"BR BRA* RET RETA*", &T::jumps},
        {"ERET* DRPS", &T::returnsFromException},
        {"SVC HVC SMC HLT", &T::systemCall, 0},
        {"BRK UDF", &T::stops},
        {"HINT", &T::hint},
        {"SYSxt", &T::system},
        {"MSR", &T::writesSystemRegister},
        {"MSRpstate*", &T::keepsFlags},
        // Signing a pointer leaves it the same pointer.
        {"PAC* AUT* XPAC* [DI]SB DMB CLREX PRF* RPRFM LDG", &T::nothing},

        {"LDR[WXSDQ]l LDRSWl", &T::loadLiteral},
        {"LDR_[ZP]XI LD[1-4][BHWDQRS]*_IMM LD[1-4][BHWD] LD1[BHW]_[HSD] LDFF1* LDNF1*",
         &T::loadScalable},
        {"STR_[ZP]XI ST[1-4][BHWD]*_IMM ST[1-4][BHWD] ST1[BHW]_[HSD]", &T::storeScalable},
        {"LD[1-4][OTFR]*v* LD[1-4]i* ST[1-4][OTF]*v* ST[1-4]i*", &T::transferStructures},
        {"STG[iP]* ST2G* STZG[iP]* STZ2G*", &T::storeTags},
        {"LDRA[AB]* LDR_* STR_* LDAPR?post STLR?pre SWPP* LDCLRP* LDSETP*", &T::refuses},
        {"LDP[WXSDQ]* LDNP* STP[WXSDQ]* STNP* LDXP? LDAXP? STXP? STLXP?", &T::transfer, 2},
        {"LDR* LDUR* LDTR* LDAR? LDLAR? LDAPR? LDAPUR* LDXR? LDAXR? STR* STUR* STTR* STLR? STLLR? "
         "STLUR* "
         "STXR? STLXR?",
         &T::transfer, 1},
        {"LDADD* LDCLR* LDEOR* LDSET* LD[SU]MAX* LD[SU]MIN* SWP* CAS*", &T::atomic},
        {"CPY[PME]* CPYF[PME]* SET[PME] SET[PME][NT]*", &T::copyOrSet},
        {"ST64B* STZGM", &T::refuses},

        {"FMOVDr FMOVXDr FMOVDXr", &T::moveLow},
        {"FMOVXDHighr INSvi64gpr INSvi64lane", &T::insertLane},
        {"FMOVDXHighr UMOVvi64* DUPi64", &T::extractLane},
        {"DUPv2i64gpr DUPv2i64lane", &T::duplicate},
        {"ORRv16i8", &T::orVectors},
    };
  }

  unsigned size() const { return in_[0].reg.size; }

  void setOutput(Reg reg, Value blend) override {
    spread(reg, blend);
    clearAbove(reg);
  }

  void clearAbove(Reg reg) {
    if (reg.kind == Reg::Vector && reg.size <= word_) copy(lane(reg, 1), {});
  }

  // #imm, lsl #12;  xm, lsr #3;  wm, sxtw #2
  Value lastInput() {
    const int64_t code = immediate(3);
    if (in_[2].isImmediate) return constant(immediate(2) << (code & 63));
    if (nameHas("rx")) {
      const unsigned bytes = 1U << (code >> 3 & 3);
      const Value value =
          bytes >= size() ? input(2) : extend(kOperand, input(2), bytes, code >> 5 & 1);
      return shiftLeft(kOperand, value, code & 7, size());
    }
    constexpr std::array kShifts{OpKind::ShiftLeft, OpKind::ShiftRight, OpKind::ShiftRightSigned,
                                 OpKind::Mix};
    if ((code & 63) == 0) return input(2);
    return emit(kShifts[code >> 6 & 3], kOperand, input(2), constant(code & 63), size());
  }

  void addOrSubtract() {
    const Value b = lastInput();
    const bool subtracts = ruleKind() == OpKind::Subtract;
    if (in_.setsFlags && subtracts) compare(input(1), b, size());
    if (in_.setsFlags && !subtracts && b.constant > 0)
      compare(input(1), constant(-b.constant), size());
    if (subtracts && !b.isConstant()) {
      emit(OpKind::Subtract, output(), input(1), b, size());
    } else {
      add(output(), input(1), subtracts ? constant(-b.constant) : b, size());
    }
  }

  void logical() {
    Value b = in_[2].isImmediate ? constant(llvm::SignExtend64(bitmaskOf(immediate(2)), 8 * size()))
                                 : lastInput();
    if (nameHas("BIC") || nameHas("ORN") || nameHas("EON"))
      b = emit(OpKind::Xor, kOperand, b, constant(-1));
    const bool moves = ruleKind() == OpKind::Or && input(1).isZero();
    moves ? copy(output(), b, size()) : emit(ruleKind(), output(), input(1), b, size());
  }

  void moveWide() {
    const int64_t bits = immediate(in_.count - 1);
    const int64_t value = immediate(in_.count - 2) << bits;
    if (in_.name[3] != 'K') {
      copy(output(), constant(in_.name[3] == 'N' ? ~value : value), size());
      return;
    }
    emit(OpKind::And, output(), input(0), constant(~(int64_t{0xffff} << bits)), size());
    emit(OpKind::Or, output(), input(0), constant(value), size());
  }

  void address() {
    if (in_.name == "ADRP") result_.anchor = Anchor::Page;
    copy(output(), fromHere(immediate(1) * (in_.name == "ADRP" ? 4096 : 1)));
  }

  // Behind lsl, lsr, asr, ubfx, ubfiz, uxtb, sxtw and more: bits `top` and below, rotated right.
  void bitField() {
    const int64_t bits = 8 * size();
    const int64_t rotation = immediate(2);
    const int64_t top = immediate(3);
    const bool isSigned = ruleKind() == OpKind::ShiftRightSigned;
    Value field = input(1);
    if (top + 1 == bits || (!isSigned && top + 1 == rotation)) {
      // The shift alone drops the other bits.
    } else if (!isSigned) {
      field =
          emit(OpKind::And, kOperand, field, constant(llvm::maskTrailingOnes<uint64_t>(top + 1)));
    } else if (top == 7 || top == 15 || top == 31) {
      field = extend(kOperand, field, (top + 1) / 8, true);
    } else {
      field = emit(ruleKind(), kOperand, shiftLeft(kOperand, field, 63 - top), constant(63 - top));
    }
    if (rotation == 0) {
      copy(output(), field, size());
    } else if (top >= rotation) {
      emit(ruleKind(), output(), field, constant(rotation), size());
    } else {
      shiftLeft(output(), field, bits - rotation, size());
    }
  }

  void shift() {
    const Value count = emit(OpKind::And, kOperand, input(2), constant(8 * size() - 1));
    emit(ruleKind(), output(), input(1), count, size());
  }

  void divide() { emit(OpKind::Divide, output(), input(1), input(2)); }

  void multiplyAccumulate() {
    Value a = input(1);
    Value b = input(2);
    if (nameHas("Lrrr")) {
      a = extend(kData, a, 4, in_.name[0] == 'S');
      b = extend(kOperand, b, 4, in_.name[0] == 'S');
    }
    if (ruleKind() == OpKind::Add && input(3).isZero()) {
      emit(OpKind::Multiply, output(), a, b, size());
    } else {
      emit(ruleKind(), output(), input(3), emit(OpKind::Multiply, kOperand, a, b, size()), size());
    }
  }

  void conditionalSelect() { selectAltered(static_cast<Condition>(immediate(3)), size()); }
  void addScalable() { add(output(), input(1), unknown(kOperand)); }

  void readSystem() {
    keepsFlags();
    computes();
  }

  void branches() {
    if (in_.name.starts_with("CB")) return branchOnZero(fromHere(4 * immediate(1)));
    Condition condition = in_.name == "B" ? Condition::Always : Condition::Unknown;
    if (nameHas("cc"))
      condition = std::min(static_cast<Condition>(immediate(0)), Condition::Always);
    branch(condition, fromHere(4 * immediate(in_.count - 1)));
  }

  void calls() { call(kLr, in_.name == "BL" ? fromHere(4 * immediate(0)) : input(0)); }
  void jumps() { jump(in_.name.starts_with("RETA") ? in(kLr) : input(0)); }
  void hint() { padding_ = immediate(0) == 0; }

  // ELR_EL1, ELR_EL2, ELR_EL12 and ELR_EL3.
  void writesSystemRegister() {
    if (std::ranges::contains(std::array{0xc201, 0xe201, 0xea01, 0xf201}, immediate(0)))
      writeSystem(SystemRegister::Resumption, input(1));
  }

  // dc zva and dc gzva clear a block whose size only the processor knows.
  void system() {
    const bool clears =
        immediate(0) == 3 && immediate(1) == 7 && immediate(2) == 4 && immediate(3) != 3;
    if (clears) clobber({output(4), 0, Op::kRepeated}, 16);
  }

  // The mnemonic's last letters give the width of a narrow access to a general register.
  unsigned accessSize(Reg reg, bool& isSigned) const {
    if (reg.kind == Reg::Vector) return reg.size;
    std::string_view mnemonic = in_.name.substr(0, in_.name.find_first_of("ilpru"));
    isSigned = mnemonic.ends_with("SW") || nameHas("RSB") || nameHas("RSH");
    if (mnemonic.ends_with("SW")) return 4;
    if (isSigned) mnemonic.remove_suffix(1);
    return mnemonic.ends_with('B') ? 1 : mnemonic.ends_with('H') ? 2 : reg.size;
  }

  void loadLiteral() {
    bool isSigned = false;
    const unsigned bytes = accessSize(in_[0].reg, isSigned);
    loadRegister(in_[0].reg, at(fromHere(4 * immediate(1))), bytes, isSigned);
    clearAbove(in_[0].reg);
  }

  // [xn, #imm], or [xn, wm, sxtw #3]
  Place placeAt(unsigned base, unsigned bytes) {
    if (!nameHas("ro")) {
      return at(input(base), immediate(base + 1) * (nameHas("ui") || argument_ == 2 ? bytes : 1));
    }
    Value index = input(base + 1);
    if (nameHas("roW")) index = extend(kAddress, index, 4, immediate(base + 2));
    if (immediate(base + 3)) index = shiftLeft(kAddress, index, llvm::Log2_32(bytes));
    return at(add(kAddress, input(base), index));
  }

  // The rule's argument is the number of registers that move.
  void transfer() {
    const bool loads = in_.name.starts_with("LD");
    const bool exclusive = in_.name.starts_with("STX") || in_.name.starts_with("STLX");
    const bool before = in_.name.ends_with("pre");
    const bool after = in_.name.ends_with("post");
    const unsigned first = before || after || exclusive;
    const unsigned base = first + argument_;
    bool isSigned = false;
    const unsigned bytes = accessSize(in_[first].reg, isSigned);
    Place place = placeAt(base, bytes);
    const int64_t step = place.offset;
    if (before) advance(place.base, step);
    if (before || after) place.offset = 0;
    if (loads && argument_ == 2 && output(first) == output(first + 1)) return unsupported();
    if (loads && argument_ == 2 && output(first) == place.base)
      place.base = copy(kAddress, in(place.base)).reg;
    for (unsigned index = first; index < base; ++index, place.offset += bytes) {
      // The architecture leaves open what a write-back to the same register does.
      if ((before || after) && output(index) == output(base)) unsupported();
      if (loads) {
        loadRegister(in_[index].reg, place, bytes, isSigned);
        clearAbove(in_[index].reg);
      } else if (exclusive) {
        spread(place, bytes, input(index), true);
      } else {
        storeRegister(place, in_[index].reg, bytes);
      }
    }
    if (after) advance(output(base), step);
    if (exclusive) unknown(output());
  }

  // ldadd xs, xt, [xn];  cas xs, xt, [xn]. The operand before the base is what may be stored.
  void atomic() {
    const Operand& offered = in_[in_.count - 2];
    unsigned bytes = offered.reg.size * offered.parts.size();
    if (in_.name.ends_with('B') || in_.name.ends_with('H')) bytes = in_.name.ends_with('B') ? 1 : 2;
    const Place place = at(input(in_.count - 1));
    const Value value =
        mix(kOperand, in(offered.parts.front().number), in(offered.parts.back().number));
    const Value old = blendMemory({}, place, bytes);
    spread(place, bytes, value, !in_.name.starts_with("SWP"));
    offered.parts.size() == 1 ? void(copy(output(), old)) : setOutputs(old);
  }

  // Of the three instructions that make a memcpy or memset, the prologue stands for all.
  void copyOrSet() {
    const bool copies = in_.name.starts_with("CPY");
    const unsigned counter = copies ? 2 : 1;
    if (in_.name[in_.name.starts_with("CPYF") ? 4 : 3] == 'P') {
      copies ? void(emit(OpKind::CopyMemory, output(), input(1), input(2)))
             : clobber({output(), 0, Op::kRepeated}, 1);
    }
    unknown(output(counter));
    for (unsigned index = 0; index < counter; ++index)
      add(output(index), input(index), input(counter));
  }

  // stg and st2g write only tags. stzg and stz2g also clear the data.
  void storeTags() {
    if (in_.name.starts_with("STGP") && !nameHas("Index")) return unsupported();
    const Register base = output(in_.count - 2);
    const int64_t offset = 16 * immediate(in_.count - 1);
    if (nameHas("Pre")) advance(base, offset);
    if (nameHas("STZ")) clobber({base, in_.outputs > 0 ? 0 : offset}, nameHas("2G") ? 32 : 16);
    if (nameHas("Post")) advance(base, offset);
  }

  // ld1 to ld4 and st1 to st4, of whole registers, of one lane (i) or to all lanes (R).
  void transferStructures() {
    const bool loads = in_.name.starts_with("LD");
    const bool after = nameHas("_POST");
    const bool oneLane = in_.name[3] == 'i';
    const bool whole = !oneLane && in_.name[3] != 'R';
    const std::span<const Reg> list = in_[after].parts;
    const std::string_view shape = in_.name.substr(0, in_.name.find('_'));
    unsigned each = list[0].size;
    if (!whole)
      each = oneLane ? numberAfter("i", shape.substr(3)) / 8
                     : 1U << std::string_view("bhsd").find(shape.back());
    const unsigned bytes = each * list.size();
    const unsigned base = in_.count - 1 - after;
    const Place place = at(input(base));

    if (in_.name[2] == '1' && (whole || (oneLane && each == word_))) {
      for (unsigned index = 0; index < list.size(); ++index) {
        Reg reg = list[index];
        if (oneLane) reg.number += immediate(base - 1);
        loads ? loadRegister(reg, place + index * each, each)
              : storeRegister(place + index * each, reg, each);
        if (loads) clearAbove(reg);
      }
    } else if (loads) {
      const Value blend = blendMemory({}, place, bytes);
      for (const Reg& reg : list) oneLane ? spread(reg, blend, true) : setOutput(reg, blend);
    } else {
      Value blend;
      for (const Reg& reg : list) blend = blendRegister(blend, reg);
      spread(place, bytes, blend);
    }
    if (after)
      add(place.base, input(base), input(base + 1).isZero() ? constant(bytes) : input(base + 1));
  }

  // An SVE offset counts in vectors or elements.
  Place scalablePlace() {
    const Value base = input(in_.count - 2);
    return input(in_.count - 1).isZero() ? at(base) : somewhereFrom(base);
  }

  void loadScalable() { setOutputs(load(kData, somewhereFrom(input(in_.count - 2)))); }

  void storeScalable() {
    Place place = scalablePlace();
    place.flags |= Op::kRepeated;
    Value blend;
    for (const Reg& reg : in_[0].parts) blend = blendRegister(blend, reg);
    store(place, mix(kData, blend));
  }

  // The word that operand `index` names: a general register, or the lane that the next one picks.
  Value wordAt(unsigned index) const {
    const Reg reg = in_[index].reg;
    return reg.kind == Reg::Vector ? in(lane(reg, immediate(index + 1) & 1)) : input(index);
  }

  void moveLow() {
    copy(output(), input(1));
    clearAbove(in_[0].reg);
  }

  void insertLane() {
    const bool high = nameHas("High");
    copy(lane(in_[0].reg, high ? 1 : immediate(2)), wordAt(high ? 1 : 3));
  }

  void extractLane() {
    copy(output(), wordAt(1));
    clearAbove(in_[0].reg);
  }

  void duplicate() { fillLanes(in_[0].reg, wordAt(1)); }
  // mov v0.16b, v1.16b is orr v0.16b, v1.16b, v1.16b.
  void orVectors() { output(1) == output(2) ? copyVector(in_[0].reg, in_[1].reg) : mixes(); }
};

}  // namespace

std::unique_ptr<Translator> makeAArch64Translator(const Target& target) {
  return std::make_unique<AArch64Translator>(target);
}

}  // namespace stackcheck::isa
