#pragma once

#include "checker/image/bytes.h"

namespace stackcheck {

inline constexpr uint8_t kEhPointerOmitted = 0xff;

// Reads a value in one of the DW_EH_PE encodings of the Linux Standard Base. An omitted value is
// 0, and a stored 0 stays 0 whatever it is relative to, as in the unwinder.
inline uint64_t readEhPointer(ByteReader& in, uint8_t encoding, unsigned wordSize) {
  if (encoding == kEhPointerOmitted) return 0;
  const Address place = in.address();
  const bool isSigned = (encoding & 8) != 0;
  const unsigned format = encoding & 7;
  if (format > 4) in.fail();
  uint64_t value = 0;
  if (format == 1) {
    value = isSigned ? in.sleb() : in.uleb();
  } else {
    const unsigned size = format == 0 ? wordSize : 1U << (format - 1);
    value = isSigned ? signExtend(in.fixed(size), size * 8) : in.fixed(size);
  }
  if ((encoding & 0x70) == 0x10 && value != 0) value += place;
  return wordSize == 4 ? static_cast<uint32_t>(value) : value;
}

}  // namespace stackcheck
