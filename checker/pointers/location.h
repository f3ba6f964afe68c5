// What a pointer can point at.
#pragma once

#include <cstdint>
#include <numeric>

namespace stackcheck {

using ObjectId = uint32_t;
using NodeId = uint32_t;
inline constexpr NodeId kNoNode = UINT32_MAX;
// Numbers nearer to zero are counts, offsets and null pointers.
inline constexpr int64_t kLowestPointer = 256;

enum class Pointee : uint8_t {
  Data,      // a place in an object
  Function,  // `id` is its FunctionId
  Bundle,    // any function in the set of node `id`, which is too large to copy
  Pooled,    // any place in any object of the pool, or any function there
  Fixed,     // the address outside the image that Objects::fixedAddress(id) gives
  Device,    // a value from a device or system register, which is followed through registers only
  Unknown,   // anything in the image
  Outside,   // whatever code outside the image supplies
};

// Ids of what is Outside or Unknown.
// It was read at a fixed address. Mostly that was some number taken for a pointer, so a call
// through it counts, but it spreads no further.
inline constexpr uint32_t kFromFixed = 1;
// It was passed in as a number, or read through a scrambled one, so it is no pointer where it is
// mixed up with a function.
inline constexpr uint32_t kLikelyNumber = 2;

// How much of a pointer a value is. Numbers pick up traces of pointers all the time, and must not
// be taken for them.
enum class Form : uint8_t {
  Whole,
  // It was scrambled, or copied along with its neighbours, so it may really be one of those.
  Blurred,
  // Some of its bytes. They point nowhere until they are put together again.
  Piece,
  Gone,
};

// Pointer arithmetic: a constant, and then any multiple of a stride.
struct Step {
  int64_t offset = 0;
  uint32_t stride = 0;
  // The multiple may be negative.
  bool down = false;
  // It is meant to be, so a pointer just past one object comes back into it.
  bool backward = false;
  // It is a count of bytes, which in a heap block doesn't lead back into the block's header.
  bool inBytes = false;

  bool none() const { return offset == 0 && stride == 0; }
  Step then(const Step& next) const {
    return {
        static_cast<int64_t>(static_cast<uint64_t>(offset) + static_cast<uint64_t>(next.offset)),
        std::gcd(stride, next.stride), down || next.down, backward || next.backward,
        (inBytes || !down) && (next.inBytes || !next.down)};
  }
};

struct Location {
  Pointee kind = Pointee::Data;
  Form form = Form::Whole;
  // With a stride, it may also lie below `offset`.
  bool down = false;
  // The function that named the address still holds it. A compiler reaches several objects from
  // one such address, whereas a pointer that is passed on stays within its object.
  // For a function: its address has never been in memory.
  bool loose = false;
  uint32_t id = 0;
  int32_t offset = 0;
  uint32_t stride = 0;

  bool operator==(const Location&) const = default;
  // Whether every place that `other` stands for is one of its own.
  bool covers(const Location& other) const {
    if (kind != other.kind || id != other.id || (other.loose && !loose) || other.form < form)
      return false;
    if (stride == 0) return other.stride == 0 && offset == other.offset;
    return other.stride % stride == 0 && (int64_t{other.offset} - offset) % stride == 0 &&
           (down || (!other.down && other.offset >= offset));
  }
};

inline bool isCallable(const Location& location) {
  return location.kind == Pointee::Function || location.kind == Pointee::Bundle;
}
inline bool isWhole(const Location& location) { return location.form == Form::Whole; }
inline bool isAny(const Location&) { return true; }

}  // namespace stackcheck
