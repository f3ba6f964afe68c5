#include "linker/objects/rules.h"

namespace stackcheck::objects {

// Nothing is relaxed, so the no-ops of R_RISCV_ALIGN stay, and run as no-ops.
std::span<const Rule> riscVRules() {
  using enum Formula;
  constexpr Field kUpper{4, 32, {{{12, 20, 12}}}, Field::Rounded};
  constexpr Field kLowI{4, 0, {{{0, 12, 20}}}};
  constexpr Field kLowS{4, 0, {{{0, 5, 7}, {5, 7, 25}}}};
  constexpr Field kLowOfCall{8, 0, {{{0, 12, 52}}}};
  constexpr Field kBranch{4, 13, {{{1, 4, 8}, {5, 6, 25}, {11, 1, 7}, {12, 1, 31}}}};
  constexpr Field kJump{4, 21, {{{1, 10, 21}, {11, 1, 20}, {12, 8, 12}, {20, 1, 31}}}};
  constexpr Field kShortBranch{2, 9, {{{1, 2, 3}, {3, 2, 10}, {5, 1, 2}, {6, 2, 5}, {8, 1, 12}}}};
  constexpr Field kShortJump{2,
                             12,
                             {{{1, 3, 3},
                               {4, 1, 11},
                               {5, 1, 2},
                               {6, 1, 7},
                               {7, 1, 6},
                               {8, 2, 9},
                               {10, 1, 8},
                               {11, 1, 12}}}};
  constexpr Field kSixBits{1, 0, {{{0, 6, 0}}}};
  constexpr Field kLeb128{.size = 1, .form = Field::Leb128};
  static constexpr Rule kRules[] = {
      {R_RISCV_NONE},
      {R_RISCV_RELAX},
      {R_RISCV_ALIGN},
      {R_RISCV_32, Absolute, dataField(4, 32, Field::EitherSign)},
      {R_RISCV_64, Absolute, dataField(8)},
      {R_RISCV_32_PCREL, PcRelative, dataField(4, 32)},
      {R_RISCV_PLT32, PcRelative, dataField(4, 32)},
      {R_RISCV_GOT32_PCREL, PcRelative, dataField(4, 32), Slot::Symbol},
      {R_RISCV_BRANCH, PcRelative, kBranch, Slot::None, Branch::Plain},
      {R_RISCV_JAL, PcRelative, kJump, Slot::None, Branch::Plain},
      {R_RISCV_RVC_BRANCH, PcRelative, kShortBranch, Slot::None, Branch::Plain},
      {R_RISCV_RVC_JUMP, PcRelative, kShortJump, Slot::None, Branch::Plain},
      {R_RISCV_CALL, PcRelative, kUpper},
      {R_RISCV_CALL, PcRelative, kLowOfCall},
      {R_RISCV_CALL_PLT, PcRelative, kUpper},
      {R_RISCV_CALL_PLT, PcRelative, kLowOfCall},
      {R_RISCV_HI20, Absolute, kUpper},
      {R_RISCV_LO12_I, Absolute, kLowI},
      {R_RISCV_LO12_S, Absolute, kLowS},
      {R_RISCV_PCREL_HI20, PcRelative, kUpper},
      {R_RISCV_GOT_HI20, PcRelative, kUpper, Slot::Symbol},
      {R_RISCV_PCREL_LO12_I, PairedLow, kLowI},
      {R_RISCV_PCREL_LO12_S, PairedLow, kLowS},
      {R_RISCV_ADD8, Add, dataField(1)},
      {R_RISCV_ADD16, Add, dataField(2)},
      {R_RISCV_ADD32, Add, dataField(4)},
      {R_RISCV_ADD64, Add, dataField(8)},
      {R_RISCV_SUB6, Subtract, kSixBits},
      {R_RISCV_SUB8, Subtract, dataField(1)},
      {R_RISCV_SUB16, Subtract, dataField(2)},
      {R_RISCV_SUB32, Subtract, dataField(4)},
      {R_RISCV_SUB64, Subtract, dataField(8)},
      {R_RISCV_SUB_ULEB128, Subtract, kLeb128},
      {R_RISCV_SET6, Absolute, kSixBits},
      {R_RISCV_SET8, Absolute, dataField(1)},
      {R_RISCV_SET16, Absolute, dataField(2)},
      {R_RISCV_SET32, Absolute, dataField(4)},
      {R_RISCV_SET_ULEB128, Absolute, kLeb128},
      {R_RISCV_TLS_GOT_HI20, PcRelative, kUpper, Slot::ThreadLocal},
      {R_RISCV_TLS_GD_HI20, PcRelative, kUpper, Slot::ThreadLocal},
      {R_RISCV_TLSDESC_HI20, PcRelative, kUpper, Slot::Descriptor},
      {R_RISCV_TLSDESC_LOAD_LO12, PairedLow, kLowI},
      {R_RISCV_TLSDESC_ADD_LO12, PairedLow, kLowI},
      {R_RISCV_TLSDESC_CALL},
      {R_RISCV_TPREL_HI20},
      {R_RISCV_TPREL_LO12_I},
      {R_RISCV_TPREL_LO12_S},
      {R_RISCV_TPREL_ADD},
  };
  return kRules;
}

}  // namespace stackcheck::objects
