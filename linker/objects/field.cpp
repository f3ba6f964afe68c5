#include <algorithm>

#include "linker/objects/rules.h"

namespace stackcheck::objects {
namespace {

uint64_t lowBits(unsigned width) { return width >= 64 ? ~uint64_t{0} : (uint64_t{1} << width) - 1; }

uint64_t flipThumbBits(uint64_t value) { return (value >> 24 & 1) != 0 ? value : value ^ 0xc00000; }

// The number keeps its length, so a result that is only a step in a difference may be cut.
size_t leb128Length(ByteSpan bytes) {
  const auto last = std::ranges::find_if(bytes, [](uint8_t byte) { return byte < 0x80; });
  return std::min<size_t>({bytes.size(), static_cast<size_t>(last - bytes.begin()) + 1, 10});
}

bool fits(const Field& field, int64_t value) {
  if (field.range == 0) return true;
  const bool asSigned = signExtend(value, field.range) == value;
  const bool asUnsigned = static_cast<uint64_t>(value) <= lowBits(field.range);
  if (field.form == Field::EitherSign) return asSigned || asUnsigned;
  return field.form == Field::Unsigned ? asUnsigned : asSigned;
}

}  // namespace

int64_t Field::read(ByteSpan bytes) const {
  uint64_t value = 0;
  if (form == Leb128) {
    for (size_t i = leb128Length(bytes); i-- > 0;) value = value << 7 | (bytes[i] & 0x7f);
    return static_cast<int64_t>(value);
  }
  const uint64_t word = loadLittle(bytes.data(), size);
  unsigned width = 1;
  for (const Run& run : runs) {
    value |= (word >> run.to & lowBits(run.width)) << run.from;
    width = std::max<unsigned>(width, run.from + run.width);
  }
  if (form == ThumbBranch) value = flipThumbBits(value);
  return form == Unsigned ? static_cast<int64_t>(value) : signExtend(value, width);
}

bool Field::write(MutableBytes bytes, int64_t value) const {
  uint64_t bits = value;
  if (form == Leb128) {
    for (uint8_t& byte : bytes.first(leb128Length(bytes))) {
      byte = (byte & 0x80) | (bits & 0x7f);
      bits >>= 7;
    }
    return true;
  }
  if (form == Rounded) bits += 0x800;
  if (!fits(*this, static_cast<int64_t>(bits))) return false;
  bits = (form == ThumbBranch ? flipThumbBits(bits) : bits) >> shift;
  uint64_t word = loadLittle(bytes.data(), size);
  for (const Run& run : runs) {
    const uint64_t mask = lowBits(run.width);
    word = (word & ~(mask << run.to)) | (bits >> run.from & mask) << run.to;
  }
  storeLittle(bytes.data(), size, word);
  return true;
}

}  // namespace stackcheck::objects
