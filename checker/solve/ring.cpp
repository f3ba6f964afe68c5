// A chain goes round until it would enter a member once too often, which is always the first member
// with the least depth that it meets. From that member it makes depth - 1 laps, and takes the best
// exit on one more.
#include "checker/solve/ring.h"

#include <algorithm>

namespace stackcheck {
namespace {

using Walk = RingBounds::Walk;

Walk joined(Walk first, Walk second) {
  return {addBytes(first.bytes, second.bytes), first.hops + second.hops};
}

Walk deeper(Walk one, Walk other) { return other.bytes > one.bytes ? other : one; }

}  // namespace

RingBounds solveRing(std::span<const RingMember> members) {
  const size_t size = members.size();
  const auto hop = [&](size_t index) { return Walk{members[index].hop, 1}; };
  const auto exit = [&](size_t index) { return Walk{members[index].exit, 0}; };

  // before[i] is the best walk from member 0 that leaves before member i.
  std::vector<Walk> before(size + 1);
  Walk lap;
  for (size_t index = 0; index < size; ++index) {
    before[index + 1] = deeper(before[index], joined(lap, exit(index)));
    lap = joined(lap, hop(index));
  }

  const auto least = std::ranges::min_element(members, {}, &RingMember::depth);
  RingBounds ring{std::vector<Walk>(size), least->depth - 1, lap.bytes};
  const Walk laps{multiplyBytes(ring.lap, ring.wholeLaps), 0};
  Walk toEnd;
  Walk beforeEnd;
  for (size_t index = size; index-- > 0;) {
    beforeEnd =
        index + 1 == size ? exit(index) : deeper(exit(index), joined(hop(index), beforeEnd));
    toEnd = joined(hop(index), toEnd);
    const Walk lastLap = index == 0 ? beforeEnd : deeper(beforeEnd, joined(toEnd, before[index]));
    ring.walks[index] = joined(laps, lastLap);
  }
  for (size_t back = 1; back < size; ++back) {
    const size_t index = (least - members.begin() + size - back) % size;
    if (members[index].depth == least->depth) continue;
    ring.walks[index] = joined(hop(index), ring.walks[(index + 1) % size]);
  }
  return ring;
}

}  // namespace stackcheck
