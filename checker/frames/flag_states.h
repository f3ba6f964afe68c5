// Which of the 16 settings of Arm's N, Z, C and V flags are still possible on a path. A path that
// took `popeq` must also take the `beq` after it.
#pragma once

#include <cstdint>

#include "checker/isa/op.h"

namespace stackcheck {

struct FlagStates {
  uint16_t possible = 0xffff;
  // A predicated instruction changed SP or LR, so paths stay apart until the flags change.
  bool matters = false;

  FlagStates where(Condition condition) const {
    // Bit 8N + 4Z + 2C + V is set for each setting in which the flag is.
    constexpr unsigned n = 0xff00;
    constexpr unsigned z = 0xf0f0;
    constexpr unsigned c = 0xcccc;
    constexpr unsigned v = 0xaaaa;
    constexpr unsigned kHolds[] = {z, c, n, v, c & ~z, ~(n ^ v), ~z & ~(n ^ v)};
    if (condition >= Condition::Always) return *this;
    const auto code = static_cast<unsigned>(condition);
    return {
        static_cast<uint16_t>(possible & (code % 2 == 0 ? kHolds[code / 2] : ~kHolds[code / 2])),
        matters};
  }
  bool operator==(const FlagStates&) const = default;
};

}  // namespace stackcheck
