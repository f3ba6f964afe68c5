// The instructions that one function reaches, each decoded once.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "checker/frames/code_map.h"
#include "checker/isa/decoder.h"

namespace stackcheck {

using LineId = uint32_t;
inline constexpr LineId kNoLine = UINT32_MAX;
inline constexpr uint32_t kNoBlock = UINT32_MAX;

struct Line : Instruction {
  // Paths may meet here, so a block ends before it.
  bool leader = false;
  bool isCall = false;
  bool ran = false;
  uint16_t opCount = 0;
  uint32_t firstOp = 0;
  // kNoLine if nothing follows, or if another function or data does.
  LineId next = kNoLine;
  // The newest of the blocks that start here.
  uint32_t block = kNoBlock;
  // With the Thumb bit.
  Address pointer = 0;

  Address following() const { return pointer + length; }
};

class Listing {
 public:
  explicit Listing(const CodeMap& code);

  void startFunction(Address entry);
  // The line at a code pointer, marked as a leader. Decodes all that plain branches reach from it.
  LineId enter(Address pointer);
  // Whether the address is surely the function's own, which spares a search for another function.
  bool isInner(Address pointer) const { return pointer - begin_ < innerSize_; }
  // Whether an instruction that is already decoded straddles the address.
  bool splitsInstruction(Address pointer) const;
  const Extent& extent() const { return extent_; }
  Extent extentAround(Address pointer) const;
  bool hasRun(Address pointer) const {
    return isDecoded(pointer) && lines_[find(pointer)].block != kNoBlock;
  }
  // The instructions that have run, in no order, apart from those within the function's own size.
  std::vector<Extent> ranCode() const;
  bool isDecoded(Address pointer) const { return find(pointer) != kNoLine; }

  Line& operator[](LineId id) { return lines_[id]; }
  std::span<const Op> opsOf(const Line& line) const {
    return {ops_.data() + line.firstOp, line.opCount};
  }
  size_t size() const { return lines_.size(); }
  void forgetBlocks();
  Decoder& decoder() { return *decoder_; }

 private:
  LineId find(Address pointer) const;
  void remember(Address pointer, LineId id);
  void decodeRun(Address pointer);
  bool continuesAfter(const Line& last, Address end) const;

  const CodeMap& code_;
  std::unique_ptr<Decoder> decoder_;
  Extent extent_;
  Address begin_ = 0;
  uint64_t innerSize_ = 0;
  std::vector<Line> lines_;
  std::vector<Op> ops_;
  std::vector<LineId> nearLines_;
  FlatMap<LineId> farLines_;
  std::vector<Address> pending_;
};

}  // namespace stackcheck
