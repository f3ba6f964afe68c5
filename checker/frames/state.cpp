#include "checker/frames/state.h"

#include <algorithm>

namespace stackcheck {
namespace {

template <typename Slots>
auto firstEndingAfter(Slots& slots, int64_t offset) {
  return std::ranges::partition_point(
      slots, [&](const Slot& slot) { return slot.offset + slot.size <= offset; });
}

}  // namespace

const Slot* State::slotAt(int64_t offset) const {
  const auto found = firstEndingAfter(slots, offset);
  return found != slots.end() && found->offset == offset ? &*found : nullptr;
}

bool State::overlaps(int64_t offset, unsigned size) const {
  const auto found = firstEndingAfter(slots, offset);
  return found != slots.end() && found->offset < offset + size;
}

bool State::write(const Slot& slot) {
  const auto first = firstEndingAfter(slots, slot.offset);
  const int64_t end = slot.offset + slot.size;
  auto last = first;
  while (last != slots.end() && last->offset < end) ++last;
  if (first == last) {
    slots.insert(first, slot);
    return false;
  }
  const bool cuts = first->offset < slot.offset || (last - 1)->offset + (last - 1)->size > end;
  *first = slot;
  slots.erase(first + 1, last);
  return cuts;
}

void State::doubtSlots(int64_t begin, int64_t end) {
  for (auto slot = firstEndingAfter(slots, begin); slot != slots.end() && slot->offset < end;
       ++slot) {
    slot->doubtful = !slot->saved;
  }
}

void State::dropSlots(int64_t begin, int64_t end) {
  const auto first = firstEndingAfter(slots, begin);
  slots.erase(first, std::find_if(first, slots.end(),
                                  [&](const Slot& slot) { return slot.offset >= end; }));
}

void State::assign(const State& other, unsigned registerCount) {
  std::copy_n(other.registers.begin(), registerCount, registers.begin());
  slots = other.slots;
  escaped = other.escaped;
  impossible = other.impossible;
}

}  // namespace stackcheck
