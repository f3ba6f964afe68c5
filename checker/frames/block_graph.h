// The fixpoint: the state on entry to each block, and the order in which blocks are run again.
//
// A block is a line, reached in one calling context with one set of flag states. It runs on through
// calls and untaken branches up to the next leader.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "checker/frames/flag_states.h"
#include "checker/frames/jump_targets.h"
#include "checker/frames/listing.h"
#include "checker/frames/trace.h"

namespace stackcheck {

using BlockId = uint32_t;

struct BlockKey {
  LineId line = kNoLine;
  uint32_t context = 0;
  FlagStates flags;
  // If set, the block runs no line: it passes its state on to the labels of this shared table.
  uint32_t table = 0;

  bool operator==(const BlockKey&) const = default;
};

struct BlockFacts {
  BlockKey key;
  BlockId olderAtLine = kNoBlock;
  bool queued = false;
  bool testsProbe = false;
  // It may go on after its last call, although no other path gets there.
  bool released = false;
  uint32_t lowerings = 0;
  // The instruction that leads here, while there is only one.
  Address onlySource = 0;
  std::optional<uint32_t> lastRun;
  // Names the result of its first op, and the others in turn.
  ValueId firstId = kNoId;
  // The computed jump that ends it.
  std::optional<Value> jump;
  Address jumpAt = 0;
  bool jumpsClean = false;
  std::optional<JumpTargets> targets;
};

struct Block : BlockFacts {
  State entry;
  // The first name of each call's results.
  std::vector<ValueId> callIds;
};

class BlockGraph {
 public:
  BlockGraph(const Abi& abi, Listing& listing, Trace& trace, ValueId returnId)
      : abi_(abi),
        listing_(listing),
        trace_(trace),
        owed_(abi.preserved | uint64_t{1} << returnId) {}

  // See sketch.cpp for `sketch`.
  void clear(bool detailed, bool sketch);
  Block& operator[](BlockId id) { return *blocks_[id]; }
  BlockId find(const BlockKey& key) const;

  // Merges a state into a block, which is queued if that changes it. `from` is the block that is
  // running, if any. False means that SP, or a probe below it, keeps falling around a loop.
  bool flow(const State& state, const BlockKey& to, BlockId from, Address fromPointer);
  void enqueue(BlockId id);
  // The queued block at the next higher address, starting again from the lowest.
  std::optional<BlockId> next();

 private:
  struct Merging {
    BlockId block;
    bool backward;
    // Nothing below this belongs to the frame.
    int64_t floor;
    bool mayLower;
  };

  BlockId create(const BlockKey& key, const State& state);
  bool mergeState(State& mine, const State& theirs, Merging merging);
  bool mergeValue(Value& mine, const Value& theirs, Merging merging);
  ValueId mergeNames(const Value& mine, const Value& theirs, BlockId block);
  void addInput(ValueId merge, const Value& input);
  bool mergeSlots(std::vector<Slot>& mine, const std::vector<Slot>& theirs, Merging merging);
  bool mergeSlot(Slot& mine, const Slot* theirs, Merging merging);

  // In sketch.cpp.
  void nameForgottenValues();
  bool outline(Value& value) const;
  void outline(State& state) const;
  bool mergeOutlines(Value& mine, Value theirs, Merging merging, bool& changed);
  bool mergeSketch(State& mine, const State& theirs, Merging merging);

  const Abi& abi_;
  Listing& listing_;
  Trace& trace_;
  // The ids of the return address and of what preserved registers held on entry.
  const uint64_t owed_;
  bool detailed_ = false;
  bool sketch_ = false;
  std::vector<std::unique_ptr<Block>> blocks_;
  size_t blockCount_ = 0;
  using Waiting = std::pair<Address, BlockId>;
  std::vector<Waiting> thisSweep_;
  std::vector<Waiting> nextSweep_;
  Address position_ = 0;
  std::vector<Slot> merged_;
  bool lostStackAddress_ = false;
  bool lowers_ = false;
};

}  // namespace stackcheck
