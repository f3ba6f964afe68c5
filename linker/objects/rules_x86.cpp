#include "linker/objects/rules.h"

namespace stackcheck::objects {

using enum Formula;

std::span<const Rule> i386Rules() {
  constexpr Field kWord = dataField(4);
  static constexpr Rule kRules[] = {
      {R_386_NONE},
      {R_386_32, Absolute, kWord},
      {R_386_16, Absolute, dataField(2, 16, Field::EitherSign)},
      {R_386_8, Absolute, dataField(1, 8, Field::EitherSign)},
      {R_386_PC32, PcRelative, kWord},
      {R_386_PC16, PcRelative, dataField(2, 16)},
      {R_386_PC8, PcRelative, dataField(1, 8)},
      {R_386_PLT32, PcRelative, kWord},
      {R_386_GOT32, FromGot, kWord, Slot::Symbol},
      {R_386_GOT32X, FromGot, kWord, Slot::Symbol},
      {R_386_GOTOFF, FromGot, kWord},
      {R_386_GOTPC, GotBase, kWord},
      {R_386_TLS_IE, Absolute, kWord, Slot::ThreadLocal},
      {R_386_TLS_GOTIE, FromGot, kWord, Slot::ThreadLocal},
      {R_386_TLS_IE_32, FromGot, kWord, Slot::ThreadLocal},
      {R_386_TLS_GD, FromGot, kWord, Slot::ThreadLocal},
      {R_386_TLS_LDM, FromGot, kWord, Slot::ThreadLocal},
      {R_386_TLS_GOTDESC, FromGot, kWord, Slot::Descriptor},
      {R_386_TLS_DESC_CALL},
      {R_386_TLS_LE},
      {R_386_TLS_LE_32},
      {R_386_TLS_LDO_32},
  };
  return kRules;
}

std::span<const Rule> x86_64Rules() {
  constexpr Field kSigned = dataField(4, 32);
  constexpr Field kUnsigned = dataField(4, 32, Field::Unsigned);
  constexpr Field kWord = dataField(8);
  static constexpr Rule kRules[] = {
      {R_X86_64_NONE},
      {R_X86_64_64, Absolute, kWord},
      {R_X86_64_32, Absolute, kUnsigned},
      {R_X86_64_32S, Absolute, kSigned},
      {R_X86_64_16, Absolute, dataField(2, 16, Field::EitherSign)},
      {R_X86_64_8, Absolute, dataField(1, 8, Field::EitherSign)},
      {R_X86_64_PC64, PcRelative, kWord},
      {R_X86_64_PC32, PcRelative, kSigned},
      {R_X86_64_PC16, PcRelative, dataField(2, 16)},
      {R_X86_64_PC8, PcRelative, dataField(1, 8)},
      {R_X86_64_PLT32, PcRelative, kSigned},
      {R_X86_64_GOTPCREL, PcRelative, kSigned, Slot::Symbol},
      {R_X86_64_GOTPCRELX, PcRelative, kSigned, Slot::Symbol},
      {R_X86_64_REX_GOTPCRELX, PcRelative, kSigned, Slot::Symbol},
      {R_X86_64_GOTPCREL64, PcRelative, kWord, Slot::Symbol},
      {R_X86_64_GOT32, FromGot, kSigned, Slot::Symbol},
      {R_X86_64_GOT64, FromGot, kWord, Slot::Symbol},
      {R_X86_64_GOTOFF64, FromGot, kWord},
      {R_X86_64_PLTOFF64, FromGot, kWord},
      {R_X86_64_GOTPC32, GotBase, kSigned},
      {R_X86_64_GOTPC64, GotBase, kWord},
      {R_X86_64_SIZE32, Size, kUnsigned},
      {R_X86_64_SIZE64, Size, kWord},
      {R_X86_64_GOTTPOFF, PcRelative, kSigned, Slot::ThreadLocal},
      {R_X86_64_TLSGD, PcRelative, kSigned, Slot::ThreadLocal},
      {R_X86_64_TLSLD, PcRelative, kSigned, Slot::ThreadLocal},
      {R_X86_64_GOTPC32_TLSDESC, PcRelative, kSigned, Slot::Descriptor},
      {R_X86_64_TLSDESC_CALL},
      {R_X86_64_TPOFF32},
      {R_X86_64_TPOFF64},
      {R_X86_64_DTPOFF32},
      {R_X86_64_DTPOFF64},
  };
  return kRules;
}

}  // namespace stackcheck::objects
