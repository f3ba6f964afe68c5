#include "checker/frames/block_graph.h"

#include <algorithm>

namespace stackcheck {
namespace {

constexpr uint32_t kMostLowerings = 2;
// Enough to follow a loop that probes 256 MiB a page at a time.
constexpr uint32_t kMostProbeTurns = 1 << 16;

Value deeper(const Value& a, const Value& b) {
  if (a.low == b.low) return Value::of(a.range(), kNoId, a.flags | b.flags);
  const StackPlace one = StackPlace::at(a.low);
  const StackPlace other = StackPlace::at(b.low);
  const StackPlace worst{std::max(one.region, other.region),
                         std::max(one.allocations, other.allocations),
                         std::max(one.depth, other.depth)};
  return Value::of(Range::of(worst.offset()), kNoId, Value::kStack | Value::kInexact);
}

bool probesLower(const Value& mine, const Value& theirs, int64_t floor) {
  return mine.isStack() && mine.range().bounded() && theirs.range().bounded() &&
         theirs.high < floor && theirs.high <= mine.high &&
         theirs.low <= mine.low - kShortestProbe && theirs.low > floor - kAllocationGap / 2;
}

bool isExact(const Value& value) { return value.isConstant() || value.isStackSlot(); }

}  // namespace

void BlockGraph::clear(bool detailed, bool sketch) {
  sketch_ = sketch;
  if (sketch) nameForgottenValues();
  detailed_ = detailed;
  blockCount_ = 0;
  thisSweep_.clear();
  nextSweep_.clear();
  position_ = 0;
}

BlockId BlockGraph::find(const BlockKey& key) const {
  BlockId id = listing_[key.line].block;
  while (id != kNoBlock && blocks_[id]->key != key) id = blocks_[id]->olderAtLine;
  return id;
}

BlockId BlockGraph::create(const BlockKey& key, const State& state) {
  const auto id = static_cast<BlockId>(blockCount_++);
  if (id == blocks_.size()) blocks_.push_back(std::make_unique<Block>());
  Block& block = *blocks_[id];
  static_cast<BlockFacts&>(block) = {.key = key, .olderAtLine = listing_[key.line].block};
  listing_[key.line].block = id;
  block.entry.assign(state, abi_.registerCount);
  if (sketch_) outline(block.entry);
  block.callIds.clear();
  return id;
}

void BlockGraph::enqueue(BlockId id) {
  Block& block = *blocks_[id];
  if (std::exchange(block.queued, true)) return;
  const Address pointer = listing_[block.key.line].pointer;
  // A short loop settles before the code after it is looked at.
  constexpr Address kShortLoop = 512;
  std::vector<Waiting>& sweep = pointer + kShortLoop > position_ ? thisSweep_ : nextSweep_;
  sweep.emplace_back(pointer, id);
  std::ranges::push_heap(sweep, std::greater{});
}

std::optional<BlockId> BlockGraph::next() {
  if (thisSweep_.empty()) {
    std::swap(thisSweep_, nextSweep_);
    position_ = 0;
  }
  if (thisSweep_.empty()) return std::nullopt;
  std::ranges::pop_heap(thisSweep_, std::greater{});
  const auto [pointer, id] = thisSweep_.back();
  thisSweep_.pop_back();
  position_ = std::max(position_, pointer);
  blocks_[id]->queued = false;
  return id;
}

bool BlockGraph::flow(const State& state, const BlockKey& to, BlockId from, Address fromPointer) {
  const BlockId id = find(to);
  if (id == kNoBlock) {
    const BlockId created = create(to, state);
    blocks_[created]->onlySource = fromPointer;
    enqueue(created);
    return true;
  }
  Block& block = *blocks_[id];
  State& entry = block.entry;
  if (block.onlySource != fromPointer) block.onlySource = 0;
  if (block.onlySource != 0 && entry.impossible && !state.impossible &&
      entry.registers[abi_.stackPointer] == state.registers[abi_.stackPointer]) {
    // The earlier state came from a first turn of a loop, which couldn't have taken this branch.
    entry.assign(state, abi_.registerCount);
    enqueue(id);
    return true;
  }
  // Every loop has an edge that goes backward.
  const bool probes = block.testsProbe || blocks_[from]->testsProbe;
  const Merging merging{id, listing_[to.line].pointer <= fromPointer && block.lastRun.has_value(),
                        state.registers[abi_.stackPointer].low - abi_.redZone,
                        block.lowerings < (probes ? kMostProbeTurns : kMostLowerings)};
  lostStackAddress_ = lowers_ = false;
  bool changed = sketch_ ? mergeSketch(entry, state, merging) : mergeState(entry, state, merging);

  Value& top = entry.registers[abi_.stackPointer];
  if (const Value& theirs = state.registers[abi_.stackPointer]; top != theirs) {
    const Value worst = deeper(top, theirs);
    lowers_ |= merging.backward && worst.low != top.low;
    if (top.low != theirs.low) entry.doubtSlots();
    if (!lowers_ || merging.mayLower) changed |= std::exchange(top, worst) != worst;
  }
  if (state.escaped || lostStackAddress_) changed |= !std::exchange(entry.escaped, true);
  if (!state.impossible) changed |= std::exchange(entry.impossible, false);
  if (changed) enqueue(id);
  block.lowerings += lowers_ ? 1 : 0;
  return !lowers_ || merging.mayLower;
}

bool BlockGraph::mergeState(State& mine, const State& theirs, Merging merging) {
  bool changed = false;
  for (Register name = 0; name < abi_.registerCount; ++name) {
    if (name != abi_.stackPointer && mine.registers[name] != theirs.registers[name]) {
      changed |= mergeValue(mine.registers[name], theirs.registers[name], merging);
    }
  }
  return mergeSlots(mine.slots, theirs.slots, merging) || changed;
}

void BlockGraph::addInput(ValueId merge, const Value& input) {
  constexpr int kInputsToCompare = 4;
  if (input.id == merge) return;
  uint32_t& first = trace_.definitions[merge].link;
  uint32_t seen = first;
  for (int count = 0; count < kInputsToCompare && seen != kNoInput; ++count) {
    if (trace_.mergeInputs[seen].value == input) return;
    seen = trace_.mergeInputs[seen].next;
  }
  trace_.mergeInputs.push_back({input, first});
  first = static_cast<uint32_t>(trace_.mergeInputs.size() - 1);
}

ValueId BlockGraph::mergeNames(const Value& mine, const Value& theirs, BlockId block) {
  const Definition* definition = trace_.definitionOf(mine);
  if (definition != nullptr && definition->kind == Definition::Merge && definition->at == block) {
    addInput(mine.id, theirs);
    return mine.id;
  }
  if (mine.id == theirs.id && mine.id != kNoId) return mine.id;
  const bool sameNumber = isExact(mine) && isExact(theirs) && mine.low == theirs.low &&
                          mine.isStack() == theirs.isStack();
  const auto nameless = [](const Value& value) { return value.id == kNoId && value.stride != 0; };
  if (sameNumber || (nameless(mine) && nameless(theirs))) return kNoId;

  const ValueId id = trace_.allocate(1);
  Definition& merge = trace_.definitions[id];
  merge.kind = Definition::Merge;
  merge.growths = 0;
  merge.link = kNoInput;
  merge.at = block;
  addInput(id, mine);
  addInput(id, theirs);
  return id;
}

bool BlockGraph::mergeValue(Value& mine, const Value& theirs, Merging merging) {
  const ValueId id = mergeNames(mine, theirs, merging.block);
  Value result = Value::unknown(id);
  const uint8_t flags = mine.flags | theirs.flags;
  if (mine.isStack() != theirs.isStack()) {
    lostStackAddress_ = true;
  } else if (mine.low != kNoLow || mine.high != kNoHigh || mine.isStack()) {
    Range range = hull(mine.range(), theirs.range());
    if (merging.backward && probesLower(mine, theirs, merging.floor)) {
      lowers_ = true;
      if (!merging.mayLower) range = mine.range();
    } else if (merging.backward && range != mine.range()) {
      // Two buffers that meet after an unlikely branch aren't a pointer that walks.
      const bool patient = mine.isStack() && id >= kFirstDefinedId &&
                           trace_.definitions[id].kind == Definition::Merge &&
                           trace_.definitions[id].growths++ == 0;
      if (!patient) range = widen(mine.range(), theirs.range());
    }
    if (mine.isStack() || (flags & Value::kDoubtful) == 0 || range.exact()) {
      result = Value::of(range, id, flags & ~(Value::kChecked | Value::kTruncated));
      result.width = std::min(mine.width, theirs.width);
      const auto checked = [](const Value& value) {
        return value.has(Value::kChecked) || value.isConstant();
      };
      if ((flags & Value::kChecked) != 0 && checked(mine) && checked(theirs))
        result.flags |= Value::kChecked;
    }
  }
  if (id == theirs.id) result.flags |= flags & Value::kTruncated;
  if (id == mine.id) result.flags |= mine.flags & Value::kTruncated;
  return std::exchange(mine, result) != result;
}

// `theirs` is null where the other path never wrote the slot.
bool BlockGraph::mergeSlot(Slot& mine, const Slot* theirs, Merging merging) {
  if (theirs == nullptr && mine.offset >= kLaneOffset) return mergeValue(mine.value, {}, merging);
  bool changed = theirs != nullptr && mine.value != theirs->value &&
                 mergeValue(mine.value, theirs->value, merging);
  if (theirs == nullptr || !theirs->saved) changed |= std::exchange(mine.saved, false);
  if (theirs == nullptr || theirs->doubtful) changed |= !std::exchange(mine.doubtful, true);
  return changed;
}

// A slot that one path lacks says nothing of numbers, but it may hold a pointer worth following.
bool BlockGraph::mergeSlots(std::vector<Slot>& mine, const std::vector<Slot>& theirs,
                            Merging merging) {
  bool changed = false;
  merged_.clear();
  auto other = theirs.begin();
  const auto adoptBefore = [&](int64_t offset) {
    for (; other != theirs.end() && other->offset < offset; ++other) {
      if (!detailed_) continue;
      const bool fits =
          other->offset + other->size <= offset &&
          (merged_.empty() || merged_.back().offset + merged_.back().size <= other->offset);
      if (fits) {
        mergeSlot(merged_.emplace_back(*other), nullptr, merging);
        changed = true;
      } else {
        trace_.mixedSlots.push_back(other->offset);
      }
    }
  };
  for (Slot& slot : mine) {
    adoptBefore(slot.offset);
    const bool shared =
        other != theirs.end() && other->offset == slot.offset && other->size == slot.size;
    if (shared || detailed_) {
      changed |= mergeSlot(slot, shared ? &*other++ : nullptr, merging);
      merged_.push_back(slot);
    } else {
      changed = true;
    }
  }
  adoptBefore(kNoHigh);
  if (merged_.size() != mine.size()) mine = merged_;
  return changed;
}

}  // namespace stackcheck
