// Little-endian access to the bytes of an input.
#pragma once

#include <bit>
#include <cstring>
#include <string>

#include "checker/image/image.h"

namespace stackcheck {

// LLVM's decoders shift past 64 bits if a number is padded beyond this.
inline constexpr size_t kLongestLeb128 = 10;

static_assert(std::endian::native == std::endian::little, "the host must be little-endian");

using MutableBytes = std::span<uint8_t>;

inline uint64_t loadLittle(const uint8_t* from, unsigned size) {
  uint64_t value = 0;
  std::memcpy(&value, from, size);
  return value;
}

inline void storeLittle(uint8_t* to, unsigned size, uint64_t value) {
  std::memcpy(to, &value, size);
}

inline int64_t signExtend(uint64_t value, unsigned bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

inline std::string_view asText(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Reads fields in turn, and knows the address of each. Past the end it throws InputError.
class ByteReader {
 public:
  // `path` and `what` name the file and the table in that error, and must outlive the reader.
  ByteReader(ByteSpan bytes, Address address, std::string_view path, std::string_view what)
      : bytes_(bytes), address_(address), path_(path), what_(what) {}

  Address address() const { return address_; }
  size_t left() const { return bytes_.size(); }

  ByteSpan take(uint64_t size) {
    if (size > bytes_.size()) fail();
    const ByteSpan taken = bytes_.first(size);
    bytes_ = bytes_.subspan(size);
    address_ += size;
    return taken;
  }
  // A reader of the next `size` bytes, which this one skips.
  ByteReader part(uint64_t size) {
    const Address start = address_;
    return {take(size), start, path_, what_};
  }
  uint64_t fixed(unsigned size) { return loadLittle(take(size).data(), size); }
  uint64_t uleb();
  int64_t sleb();
  std::string_view text();
  template <class Record>
  Record record() {
    Record value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  [[noreturn]] void fail() const;

 private:
  ByteSpan bytes_;
  Address address_;
  std::string_view path_;
  std::string_view what_;
};

}  // namespace stackcheck
