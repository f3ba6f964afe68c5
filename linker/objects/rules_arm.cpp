#include "linker/objects/rules.h"

namespace stackcheck::objects {
namespace {

using enum Formula;

constexpr Field shifted(Field field, uint8_t shift) {
  field.shift = shift;
  return field;
}

// The first halfword of a 32-bit Thumb instruction is the low half of the field.
constexpr Field kThumbLong{
    4, 25, {{{1, 11, 16}, {12, 10, 0}, {22, 1, 27}, {23, 1, 29}, {24, 1, 10}}}, Field::ThumbBranch};
constexpr Field kThumbConditional{
    4, 21, {{{1, 11, 16}, {12, 6, 0}, {18, 1, 29}, {19, 1, 27}, {20, 1, 10}}}};
constexpr Field kThumbMove{4, 0, {{{0, 8, 16}, {8, 3, 28}, {11, 1, 10}, {12, 4, 0}}}};
constexpr Field kThumbByte{2, 0, {{{0, 8, 0}}}, Field::Unsigned};
constexpr Field kArmBranch{4, 26, {{{2, 24, 0}}}};
constexpr Field kArmMove{4, 0, {{{0, 12, 0}, {12, 4, 16}}}};

constexpr Field kPage{4, 33, {{{12, 2, 29}, {14, 19, 5}}}};
constexpr Field kOffset19{4, 21, {{{2, 19, 5}}}};
constexpr Field kOffset26{4, 28, {{{2, 26, 0}}}};

constexpr Field low12(uint8_t scale) {
  return {4, 0, {{{scale, static_cast<uint8_t>(12 - scale), 10}}}};
}

constexpr Field moveWide(uint8_t from, uint8_t range) {
  return {4, range, {{{from, 16, 5}}}, Field::Unsigned};
}

}  // namespace

std::span<const Rule> armRules() {
  constexpr Field kWord = dataField(4);
  static constexpr Rule kRules[] = {
      {R_ARM_NONE},
      {R_ARM_V4BX},
      {R_ARM_ABS32, Absolute, kWord},
      {R_ARM_TARGET1, Absolute, kWord},
      {R_ARM_ABS16, Absolute, dataField(2, 16, Field::EitherSign)},
      {R_ARM_ABS8, Absolute, dataField(1, 8, Field::EitherSign)},
      {R_ARM_REL32, PcRelative, kWord},
      {R_ARM_TARGET2, PcRelative, kWord},
      {R_ARM_PREL31, PcRelative, {4, 31, {{{0, 31, 0}}}}},
      {R_ARM_CALL, PcRelative, kArmBranch, Slot::None, Branch::ArmCall},
      {R_ARM_JUMP24, PcRelative, kArmBranch, Slot::None, Branch::ArmJump},
      {R_ARM_PC24, PcRelative, kArmBranch, Slot::None, Branch::ArmJump},
      {R_ARM_PLT32, PcRelative, kArmBranch, Slot::None, Branch::ArmJump},
      {R_ARM_THM_CALL, PcRelative, kThumbLong, Slot::None, Branch::ThumbCall},
      {R_ARM_THM_JUMP24, PcRelative, kThumbLong, Slot::None, Branch::ThumbJump},
      {R_ARM_THM_JUMP19, PcRelative, kThumbConditional, Slot::None, Branch::ThumbJump},
      {R_ARM_THM_JUMP11, PcRelative, {2, 12, {{{1, 11, 0}}}}, Slot::None, Branch::ThumbJump},
      {R_ARM_THM_JUMP8, PcRelative, {2, 9, {{{1, 8, 0}}}}, Slot::None, Branch::ThumbJump},
      {R_ARM_MOVW_ABS_NC, Absolute, kArmMove},
      {R_ARM_MOVT_ABS, Absolute, shifted(kArmMove, 16)},
      {R_ARM_MOVW_PREL_NC, PcRelative, kArmMove},
      {R_ARM_MOVT_PREL, PcRelative, shifted(kArmMove, 16)},
      {R_ARM_THM_MOVW_ABS_NC, Absolute, kThumbMove},
      {R_ARM_THM_MOVT_ABS, Absolute, shifted(kThumbMove, 16)},
      {R_ARM_THM_MOVW_PREL_NC, PcRelative, kThumbMove},
      {R_ARM_THM_MOVT_PREL, PcRelative, shifted(kThumbMove, 16)},
      {R_ARM_THM_ALU_ABS_G0_NC, Absolute, kThumbByte},
      {R_ARM_THM_ALU_ABS_G1_NC, Absolute, shifted(kThumbByte, 8)},
      {R_ARM_THM_ALU_ABS_G2_NC, Absolute, shifted(kThumbByte, 16)},
      {R_ARM_THM_ALU_ABS_G3, Absolute, shifted(kThumbByte, 24)},
      {R_ARM_GOT_BREL, FromGot, kWord, Slot::Symbol},
      {R_ARM_GOT_PREL, PcRelative, kWord, Slot::Symbol},
      {R_ARM_GOTOFF32, FromGot, kWord},
      // The static base of position-independent data is as unknown as a GOT register.
      {R_ARM_SBREL32, FromGot, kWord},
      {R_ARM_MOVW_BREL_NC, FromGot, kArmMove},
      {R_ARM_MOVT_BREL, FromGot, shifted(kArmMove, 16)},
      {R_ARM_THM_MOVW_BREL_NC, FromGot, kThumbMove},
      {R_ARM_THM_MOVT_BREL, FromGot, shifted(kThumbMove, 16)},
      {R_ARM_BASE_PREL, GotBase, kWord},
      {R_ARM_TLS_GD32, PcRelative, kWord, Slot::ThreadLocal},
      {R_ARM_TLS_LDM32, PcRelative, kWord, Slot::ThreadLocal},
      {R_ARM_TLS_IE32, PcRelative, kWord, Slot::ThreadLocal},
      {R_ARM_TLS_LDO32},
      {R_ARM_TLS_LE32},
  };
  return kRules;
}

std::span<const Rule> aarch64Rules() {
  constexpr Field kSigned = dataField(4, 32);
  static constexpr Rule kRules[] = {
      {R_AARCH64_NONE},
      {R_AARCH64_ABS64, Absolute, dataField(8)},
      {R_AARCH64_ABS32, Absolute, dataField(4, 32, Field::EitherSign)},
      {R_AARCH64_ABS16, Absolute, dataField(2, 16, Field::EitherSign)},
      {R_AARCH64_PREL64, PcRelative, dataField(8)},
      {R_AARCH64_PREL32, PcRelative, kSigned},
      {R_AARCH64_PREL16, PcRelative, dataField(2, 16)},
      {R_AARCH64_PLT32, PcRelative, kSigned},
      {R_AARCH64_CALL26, PcRelative, kOffset26, Slot::None, Branch::Plain},
      {R_AARCH64_JUMP26, PcRelative, kOffset26, Slot::None, Branch::Plain},
      {R_AARCH64_CONDBR19, PcRelative, kOffset19, Slot::None, Branch::Plain},
      {R_AARCH64_TSTBR14, PcRelative, {4, 16, {{{2, 14, 5}}}}, Slot::None, Branch::Plain},
      {R_AARCH64_LD_PREL_LO19, PcRelative, kOffset19},
      {R_AARCH64_ADR_PREL_LO21, PcRelative, {4, 21, {{{0, 2, 29}, {2, 19, 5}}}}},
      {R_AARCH64_ADR_PREL_PG_HI21, Page, kPage},
      {R_AARCH64_ADR_PREL_PG_HI21_NC, Page, kPage},
      {R_AARCH64_ADD_ABS_LO12_NC, Absolute, low12(0)},
      {R_AARCH64_LDST8_ABS_LO12_NC, Absolute, low12(0)},
      {R_AARCH64_LDST16_ABS_LO12_NC, Absolute, low12(1)},
      {R_AARCH64_LDST32_ABS_LO12_NC, Absolute, low12(2)},
      {R_AARCH64_LDST64_ABS_LO12_NC, Absolute, low12(3)},
      {R_AARCH64_LDST128_ABS_LO12_NC, Absolute, low12(4)},
      {R_AARCH64_MOVW_UABS_G0, Absolute, moveWide(0, 16)},
      {R_AARCH64_MOVW_UABS_G0_NC, Absolute, moveWide(0, 0)},
      {R_AARCH64_MOVW_UABS_G1, Absolute, moveWide(16, 32)},
      {R_AARCH64_MOVW_UABS_G1_NC, Absolute, moveWide(16, 0)},
      {R_AARCH64_MOVW_UABS_G2, Absolute, moveWide(32, 48)},
      {R_AARCH64_MOVW_UABS_G2_NC, Absolute, moveWide(32, 0)},
      {R_AARCH64_MOVW_UABS_G3, Absolute, moveWide(48, 0)},
      {R_AARCH64_ADR_GOT_PAGE, Page, kPage, Slot::Symbol},
      {R_AARCH64_LD64_GOT_LO12_NC, Absolute, low12(3), Slot::Symbol},
      {R_AARCH64_LD64_GOTPAGE_LO15,
       FromGotPage,
       {4, 15, {{{3, 12, 10}}}, Field::Unsigned},
       Slot::Symbol},
      {R_AARCH64_GOT_LD_PREL19, PcRelative, kOffset19, Slot::Symbol},
      {R_AARCH64_GOTPCREL32, PcRelative, kSigned, Slot::Symbol},
      {R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21, Page, kPage, Slot::ThreadLocal},
      {R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC, Absolute, low12(3), Slot::ThreadLocal},
      {R_AARCH64_TLSIE_LD_GOTTPREL_PREL19, PcRelative, kOffset19, Slot::ThreadLocal},
      {R_AARCH64_TLSGD_ADR_PAGE21, Page, kPage, Slot::ThreadLocal},
      {R_AARCH64_TLSGD_ADD_LO12_NC, Absolute, low12(0), Slot::ThreadLocal},
      {R_AARCH64_TLSDESC_ADR_PAGE21, Page, kPage, Slot::Descriptor},
      {R_AARCH64_TLSDESC_LD64_LO12, Absolute, low12(3), Slot::Descriptor},
      {R_AARCH64_TLSDESC_ADD_LO12, Absolute, low12(0), Slot::Descriptor},
      {R_AARCH64_TLSDESC_CALL},
      {R_AARCH64_TLSLE_ADD_TPREL_HI12},
      {R_AARCH64_TLSLE_ADD_TPREL_LO12},
      {R_AARCH64_TLSLE_ADD_TPREL_LO12_NC},
      {R_AARCH64_TLSLE_MOVW_TPREL_G2},
      {R_AARCH64_TLSLE_MOVW_TPREL_G1},
      {R_AARCH64_TLSLE_MOVW_TPREL_G1_NC},
      {R_AARCH64_TLSLE_MOVW_TPREL_G0_NC},
  };
  return kRules;
}

}  // namespace stackcheck::objects
