// RISC-V, 32- and 64-bit.
//
// There are 32 registers: x0 is always zero, x1 (ra) is the usual link register and x2 is SP. There
// are no flags, since a branch compares two registers itself. jal and jalr put the return address
// in any register, and are plain jumps if that is x0. Addresses and large constants take two
// instructions: lui or auipc, then a 12-bit offset.
//
// Instructions are 4 bytes long, or 2 if compressed (C_ in LLVM's names). On RV64, those that end
// in W work on 32 bits and sign-extend the result. Zcmp's cm.push and cm.pop save and restore a
// list of registers and move SP, all in one.
//
// Each floating-point register is a vector. The registers of the V extension have no fixed size, so
// all of them share one lane that is only ever added to.
#include <llvm/Support/MathExtras.h>

#include "checker/isa/translator.h"

namespace stackcheck::isa {
namespace {

constexpr Register kRa = 1;
constexpr Register kSp = 2;
constexpr Register kA0 = 10;
constexpr int kScalableVectors = 32;

template <unsigned Word>
Reg nameRegister(std::string_view name) {
  if (name == "X0") return {Reg::Zero};
  if (const int number = numberAfter("X", name); number >= 0) return generalRegister(number, Word);
  if (const int number = numberAfter("F", name); number >= 0) return vectorRegister(number, 8);
  // A group of registers is named like V8M4.
  if (numberAfter("V", name.substr(0, name.find('M'))) >= 0)
    return vectorRegister(kScalableVectors, Word);
  return {};
}

class RiscVTranslator final : public Translator {
 public:
  explicit RiscVTranslator(const Target& target)
      : Translator(target, target.wordSize() == 8 ? nameRegister<8> : nameRegister<4>, rules()) {}

  unsigned lengthOf(std::span<const uint8_t> bytes, Context) const override {
    return !bytes.empty() && (bytes[0] & 3) == 3 ? 4 : 2;
  }

 private:
  static std::vector<Rule> rules() {
    using T = RiscVTranslator;
    return {
        {"C_NOP", &T::pads},
        {"C_*HINT* PREFETCH_? CBO_CLEAN CBO_FLUSH CBO_INVAL *SSPUSH *SSPOPCHK", &T::nothing},
        {"ADD ADDI ADDW ADDIW C_ADD*", &T::arithmetic, OpKind::Add},
        {"SUB SUBW C_SUB*", &T::arithmetic, OpKind::Subtract},
        {"AND ANDI C_AND*", &T::arithmetic, OpKind::And},
        {"OR ORI C_OR", &T::arithmetic, OpKind::Or},
        {"XOR XORI C_XOR", &T::arithmetic, OpKind::Xor},
        {"MUL MULW C_MUL", &T::arithmetic, OpKind::Multiply},
        {"DIVU", &T::arithmetic, OpKind::Divide},
        {"SLL SLL[IW] SLLIW C_SLLI", &T::shift, OpKind::ShiftLeft},
        {"SRL SRL[IW] SRLIW C_SRLI", &T::shift, OpKind::ShiftRight},
        {"SRA SRA[IW] SRAIW C_SRAI", &T::shift, OpKind::ShiftRightSigned},
        {"SH[123]ADD* ADD_UW SLLI_UW", &T::shiftAndAdd},
        {"C_MV C_LI", &T::move},
        {"C_NOT", &T::invert},
        {"ANDN", &T::andNot},
        {"LUI C_LUI AUIPC", &T::upperImmediate},
        {"*[SZ]EXT_B", &T::extends, 1},
        {"*[SZ]EXT_H*", &T::extends, 2},
        {"C_ZEXT_W", &T::extends, 4},
        {"MIN", &T::pick, Condition::Less},
        {"MINU", &T::pick, Condition::Below},
        {"MAX", &T::pick, Condition::Greater},
        {"MAXU", &T::pick, Condition::Above},
        {"SLT* DIV* REM* MULH* C[LT]Z* CPOP* BEXT* FADD* FSUB* FMUL* FDIV* FSQRT* FMADD* FMSUB* "
         "FNM* FCVT* "
         "FEQ* FL[ET]_* FCLASS*",
         &T::computes},
        {"FMV_[WD]_X FMV_X_[WD]", &T::moveFloat},

        {"LB LBU C_LBU", &T::loads, 1},
        {"LH LHU C_LH C_LHU FLH", &T::loads, 2},
        {"LW LWU C_LW* LR_W* FLW C_FLW*", &T::loads, 4},
        {"LD C_LD* LR_D* FLD C_FLD*", &T::loads, 8},
        {"SB C_SB", &T::stores, 1},
        {"SH C_SH FSH", &T::stores, 2},
        {"SW C_SW* FSW C_FSW*", &T::stores, 4},
        {"SD C_SD* FSD C_FSD*", &T::stores, 8},
        {"AMOCAS*", &T::refuses},
        {"AMO*_B*", &T::atomic, 1},
        {"AMO*_H*", &T::atomic, 2},
        {"AMO*_W* SC_W*", &T::atomic, 4},
        {"AMO*_D* SC_D*", &T::atomic, 8},
        {"VL*_V", &T::loadScalable},
        {"VS[1248]R_V VSE[0-9]*_V VSM_V VSS*E[0-9]*_V VS[OU]X*_V", &T::storeScalable},
        {"CM_PUSH", &T::push},
        {"CM_POP*", &T::pop},
        {"CM_MVA01S CM_MVSA01", &T::movePair},

        {"BEQ C_BEQZ", &T::branches, Condition::Equal},
        {"BNE C_BNEZ", &T::branches, Condition::NotEqual},
        {"BLT", &T::branches, Condition::Less},
        {"BGE", &T::branches, Condition::GreaterOrEqual},
        {"BLTU", &T::branches, Condition::Below},
        {"BGEU", &T::branches, Condition::AboveOrEqual},
        {"JAL JALR C_J C_JAL C_JR C_JALR", &T::jumps},
        {"CM_JT CM_JALT", &T::refuses},
        {"ECALL", &T::systemCall, kA0},
        {"EBREAK C_EBREAK", &T::breakpoint},
        {"[MSD]RET", &T::returnsFromException},
        {"UNIMP C_UNIMP", &T::stops},
        {"CSRR*", &T::controlRegister},
    };
  }

  void setOutput(Reg reg, Value blend) override {
    spread(reg, blend, reg.number == vectorRegister(kScalableVectors, word_).number);
  }

  unsigned operandSize() const { return in_.name.ends_with('W') ? 4 : word_; }

  void finishResult() {
    if (operandSize() < word_) extend(output(), input(0), 4, true);
  }

  void arithmetic() {
    if (ruleKind() != OpKind::Add) {
      emit(ruleKind(), output(), input(1), input(2), operandSize());
    } else if (operandSize() < word_ && input(2).isZero()) {
      extend(output(), input(1), 4, true);
      return;
    } else {
      add(output(), input(1), input(2), operandSize());
      padding_ = output() == kNoRegister && input(1).isZero() && input(2).isZero();
    }
    finishResult();
  }

  void shift() {
    Value count = input(2);
    if (count.constant >= int64_t{8} * word_) return unsupported();
    if (!count.isConstant())
      count = emit(OpKind::And, kOperand, count, constant(8 * operandSize() - 1));
    emit(ruleKind(), output(), input(1), count, operandSize());
    finishResult();
  }

  // sh2add rd, index, base. The .uw forms take the low 32 bits of the index.
  void shiftAndAdd() {
    const Value index = nameHas("_UW") ? extend(kOperand, input(1), 4, false) : input(1);
    if (in_.name == "SLLI_UW") {
      emit(OpKind::ShiftLeft, output(), index, input(2));
      return;
    }
    const int bits = in_.name.starts_with("SH") ? in_.name[2] - '0' : 0;
    add(output(), input(2), shiftLeft(kOperand, index, bits));
  }

  void move() { copy(output(), input(1)); }
  void invert() { emit(OpKind::Xor, output(), input(1), constant(-1)); }
  void extends() { extend(output(), input(1), argument_, nameHas("SEXT")); }

  void andNot() {
    emit(OpKind::And, output(), input(1), emit(OpKind::Xor, kOperand, input(2), constant(-1)));
  }

  void upperImmediate() {
    const int64_t value = llvm::SignExtend64<32>(immediate(1) << 12);
    copy(output(), in_.name == "AUIPC" ? fromHere(value) : constant(value));
  }

  void pick() {
    compare(input(1), input(2));
    select(output(), static_cast<Condition>(argument_), input(1), input(2));
  }

  void moveFloat() {
    if (nameHas("W") && word_ == 8) return mixes();
    copy(output(), input(1));
  }

  void loads() {
    loadRegister(in_[0].reg, at(input(1), immediate(2)), argument_, !in_.name.ends_with('U'));
    // A narrow float is padded with ones.
    if (in_[0].reg.kind == Reg::Vector && static_cast<unsigned>(argument_) < word_)
      mix(output(), input(0));
  }

  void stores() { storeRegister(at(input(1), immediate(2)), in_[0].reg, argument_); }

  // amoadd.w rd, rs, (base), and sc.w, whose store may fail.
  void atomic() {
    const Place place = at(input(2));
    load(kData, place, argument_);
    store(place, nameHas("SWAP") ? input(1) : mix(kOperand, in(kData), input(1)), argument_);
    nameHas("SC_") ? unknown(output()) : extend(output(), in(kData), argument_, true);
  }

  void loadScalable() { setOutput(in_[0].reg, load(kData, somewhereFrom(input(1)))); }

  void storeScalable() {
    const bool strided = in_[2].reg.kind == Reg::General || nameHas("X");
    Place place = strided ? somewhereFrom(input(1)) : at(input(1));
    place.flags |= Op::kRepeated;
    store(place, mix(kData, input(0)));
  }

  // The list is ra, s0, s1, s2 and so on, with its last register on top. s10 never ends it.
  unsigned listLength() const { return immediate(0) == 15 ? 13 : immediate(0) - 3; }
  static Register listed(unsigned index) { return index == 0 ? kRa : index + (index < 3 ? 7 : 15); }

  // The list's slots, counted from the lower of the two stack pointers.
  int64_t listFrame() const {
    return llvm::alignTo(uint64_t{listLength()} * word_, 16) + immediate(1);
  }
  Place slotOf(unsigned index) const { return {kSp, listFrame() - (listLength() - index) * word_}; }

  void push() {
    advance(kSp, -listFrame());
    for (unsigned index = 0; index < listLength(); ++index) store(slotOf(index), in(listed(index)));
  }

  void pop() {
    for (unsigned index = 0; index < listLength(); ++index) load(listed(index), slotOf(index));
    advance(kSp, listFrame());
    if (in_.name == "CM_POPRETZ") copy(kA0, {});
    if (nameHas("RET")) jump(in(kRa));
  }

  void movePair() {
    for (unsigned index = 0; index < 2; ++index) {
      const Register argument = kA0 + index;
      in_.outputs == 0 ? copy(argument, input(index)) : copy(output(index), in(argument));
    }
  }

  void branches() {
    compare(input(0), in_.count == 3 ? input(1) : Value{});
    branch(static_cast<Condition>(argument_), fromHere(immediate(in_.count - 1)));
  }

  void jumps() {
    const bool compressed = in_.name.starts_with("C_");
    const Register link = !compressed ? output() : nameHas("JAL") ? kRa : kNoRegister;
    Value target = input(compressed ? 0 : 1);
    if (!in_.name.ends_with('R')) {
      target.relative = true;
    } else if (immediate(2) != 0) {
      target = target.isZero() ? input(2) : add(kAddress, target, input(2));
    }
    if (link == kSp) return unsupported();
    link == kNoRegister ? jump(target) : call(link, target);
  }

  // A debugger that serves a semihosting request, which is never compressed, answers in a0.
  void breakpoint() {
    if (in_.length == 4) mix(kA0, in(kA0));
    mayStop();
  }

  // csrrw rd, csr, rs
  void controlRegister() {
    constexpr int64_t kStvec = 0x105;
    constexpr int64_t kMtvec = 0x305;
    constexpr int64_t kSepc = 0x141;
    constexpr int64_t kMepc = 0x341;
    const bool replaces = in_.name.starts_with("CSRRW");
    if ((immediate(1) == kSepc || immediate(1) == kMepc) && replaces)
      writeSystem(SystemRegister::Resumption, input(2));
    if ((immediate(1) == kStvec || immediate(1) == kMtvec) && (replaces || !input(2).isZero())) {
      writeSystem(SystemRegister::TrapVector, replaces ? input(2) : unknown(kData));
    }
    unknown(output());
  }
};

}  // namespace

std::unique_ptr<Translator> makeRiscVTranslator(const Target& target) {
  return std::make_unique<RiscVTranslator>(target);
}

}  // namespace stackcheck::isa
