// How paths meet in a sketch: the first and cheapest reading of a function.
//
// Names and ranges of numbers serve only jump tables and allocations, yet merging them is most of
// the interpreter's work. A sketch knows them within a block, and carries from one block to the
// next only constants, stack addresses and what the caller expects back. That is as safe as any
// other reading, and the interpreter discards it wherever knowing more could change the result.

#include <algorithm>

#include "checker/frames/block_graph.h"

namespace stackcheck {
namespace {

// Each register has one name for all that is forgotten, so that a test of it holds for its copies.
Value forgotten(Register name) { return Value::unknown(kFirstDefinedId + name); }

}  // namespace

void BlockGraph::nameForgottenValues() {
  const ValueId first = trace_.allocate(abi_.registerCount);
  for (Register name = 0; name < abi_.registerCount; ++name)
    trace_.definitions[first + name].kind = Definition::Opaque;
}

// Returns false if nothing of the value is kept.
inline bool BlockGraph::outline(Value& value) const {
  if (value.id < kNoId && (owed_ >> value.id & 1) != 0) {
    value = Value::of({}, value.id, value.flags & Value::kTruncated);
  } else if (value.isConstant()) {
    value = Value::constant(value.low);
  } else if (!value.isStack()) {
    return false;
  } else if (value.stride == 0) {
    value.id = kNoId;
  }
  return true;
}

void BlockGraph::outline(State& state) const {
  for (Register name = 0; name < abi_.registerCount; ++name) {
    if (!outline(state.registers[name])) state.registers[name] = forgotten(name);
  }
  // Every block after this one would hold a copy.
  constexpr size_t kMostSlotsWithConstants = 64;
  if (state.slots.size() > kMostSlotsWithConstants)
    std::erase_if(state.slots, [](const Slot& slot) { return slot.value.isConstant(); });
  auto kept = state.slots.begin();
  for (Slot& slot : state.slots) {
    if (outline(slot.value) && (!slot.doubtful || slot.value.isStack())) *kept++ = slot;
  }
  state.slots.erase(kept, state.slots.end());
}

// Returns false if nothing is left of `mine`.
inline bool BlockGraph::mergeOutlines(Value& mine, Value theirs, Merging merging, bool& changed) {
  if (outline(theirs) && mine == theirs) return true;
  if (mine.isStack() && theirs.isStack()) {
    changed |= mergeValue(mine, theirs, merging);
    return true;
  }
  lostStackAddress_ |= mine.isStack() || theirs.isStack();
  changed = true;
  return false;
}

bool BlockGraph::mergeSketch(State& mine, const State& theirs, Merging merging) {
  bool changed = false;
  for (Register name = 0; name < abi_.registerCount; ++name) {
    Value& value = mine.registers[name];
    if (value.id == forgotten(name).id) {
      lostStackAddress_ |= theirs.registers[name].isStack();
    } else if (name != abi_.stackPointer &&
               !mergeOutlines(value, theirs.registers[name], merging, changed)) {
      value = forgotten(name);
    }
  }
  auto kept = mine.slots.begin();
  auto other = theirs.slots.begin();
  for (Slot& slot : mine.slots) {
    while (other != theirs.slots.end() && other->offset < slot.offset) ++other;
    const bool shared = other != theirs.slots.end() && other->offset == slot.offset &&
                        other->size == slot.size && (!other->doubtful || slot.value.isStack());
    if (!shared) {
      lostStackAddress_ |= slot.value.isStack();
      changed = true;
    } else if (slot.value == other->value ||
               mergeOutlines(slot.value, other->value, merging, changed)) {
      changed |= (slot.saved && !other->saved) || (!slot.doubtful && other->doubtful);
      slot.saved &= other->saved;
      slot.doubtful |= other->doubtful;
      if (&*kept != &slot) *kept = slot;
      ++kept;
    }
  }
  mine.slots.erase(kept, mine.slots.end());
  return changed;
}

}  // namespace stackcheck
