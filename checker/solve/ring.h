// Exact bounds for a recursion whose stated functions always follow each other in one order.
#pragma once

#include <span>
#include <vector>

#include "checker/model/units.h"

namespace stackcheck {

struct RingMember {
  int64_t depth = 0;
  // The longest way to the next member, which is never negative, and the longest that meets none.
  Bytes hop = 0;
  Bytes exit = 0;
};

struct RingBounds {
  // The deepest chain from a member: the whole laps, then some more hops, then an exit.
  struct Walk {
    Bytes bytes = 0;
    size_t hops = 0;
  };
  std::vector<Walk> walks;
  int64_t wholeLaps = 0;
  Bytes lap = 0;
};

RingBounds solveRing(std::span<const RingMember> members);

}  // namespace stackcheck
