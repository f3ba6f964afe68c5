#pragma once

#include <cstdint>
#include <limits>
#include <string>

namespace stackcheck {

// Code addresses never carry the Thumb bit.
using Address = uint64_t;
// Signed, because a call that follows a pop of the caller's frame has a negative depth.
using Bytes = int64_t;
using FunctionId = uint32_t;
using TargetSetId = uint32_t;

inline constexpr FunctionId kNoFunction = std::numeric_limits<FunctionId>::max();
inline constexpr TargetSetId kNoTargetSet = std::numeric_limits<TargetSetId>::max();
// Sums stop here instead of wrapping. No limit is this large.
inline constexpr Bytes kMostBytes = std::numeric_limits<Bytes>::max();

inline Bytes addBytes(Bytes a, Bytes b) {
  Bytes sum = 0;
  return a == kMostBytes || b == kMostBytes || __builtin_add_overflow(a, b, &sum) ? kMostBytes
                                                                                  : sum;
}

inline Bytes multiplyBytes(Bytes bytes, int64_t times) {
  Bytes product = 0;
  return __builtin_mul_overflow(bytes, times, &product) ? kMostBytes : product;
}

// "0x4f0"
std::string hex(Address address);

}  // namespace stackcheck
