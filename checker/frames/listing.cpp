#include "checker/frames/listing.h"

#include <algorithm>

namespace stackcheck {

Listing::Listing(const CodeMap& code) : code_(code), decoder_(makeDecoder(code.image().target)) {}

void Listing::startFunction(Address entry) {
  // Without symbols the next known function may be far away, and few of those bytes are this one's.
  constexpr uint64_t kMostUnsizedBytes = 4096;
  constexpr uint64_t kMostIndexedBytes = 1 << 24;
  begin_ = code_.withoutMode(entry);
  extent_ = code_.extentAt(begin_);
  innerSize_ =
      extent_.contains(begin_) ? std::min(extent_.end, code_.nextStart(begin_)) - begin_ : 0;
  nearLines_.assign(std::min(innerSize_, extent_.sized ? kMostIndexedBytes : kMostUnsizedBytes),
                    kNoLine);
  farLines_.clear();
  lines_.clear();
  ops_.clear();
}

LineId Listing::find(Address pointer) const {
  if (pointer - begin_ < nearLines_.size()) return nearLines_[pointer - begin_];
  const LineId* line = farLines_.find(pointer);
  return line == nullptr ? kNoLine : *line;
}

void Listing::remember(Address pointer, LineId id) {
  if (pointer - begin_ < nearLines_.size()) {
    nearLines_[pointer - begin_] = id;
  } else {
    farLines_.insert(pointer, id);
  }
}

Extent Listing::extentAround(Address pointer) const {
  const Address address = code_.withoutMode(pointer);
  return extent_.contains(address) ? extent_ : code_.extentAt(address);
}

bool Listing::splitsInstruction(Address pointer) const {
  constexpr unsigned kLongestInstruction = 15;
  if (find(pointer) != kNoLine) return false;
  for (unsigned back = 1; back < kLongestInstruction; ++back) {
    const LineId line = find(pointer - back);
    if (line != kNoLine) return lines_[line].length > back;
  }
  return false;
}

std::vector<Extent> Listing::ranCode() const {
  std::vector<Extent> extents;
  for (const Line& line : lines_) {
    const Address address = code_.withoutMode(line.pointer);
    if (!line.ran || (extent().sized && extent().contains(address))) continue;
    if (extents.empty() || extents.back().end != address) extents.push_back({address});
    extents.back().end = address + line.length;
  }
  return extents;
}

LineId Listing::enter(Address pointer) {
  if (const LineId known = find(pointer); known != kNoLine) {
    lines_[known].leader = true;
    return known;
  }
  pending_.push_back(pointer);
  while (!pending_.empty()) {
    const Address start = pending_.back();
    pending_.pop_back();
    if (find(start) == kNoLine) decodeRun(start);
    lines_[find(start)].leader = true;
  }
  return find(pointer);
}

bool Listing::continuesAfter(const Line& last, Address end) const {
  const Address address = code_.withoutMode(last.following());
  if (!isInner(address) && (address == end || code_.routineAt(address) != nullptr)) return false;
  const bool mayEndCode = last.isCall || last.padding;
  return !mayEndCode || code_.image().mappingAt(address) != Mapping::Data;
}

void Listing::decodeRun(Address pointer) {
  const Section* section = code_.image().sectionAt(code_.withoutMode(pointer));
  const Address end = extentAround(pointer).end;
  uint8_t itState = 0;
  bool afterPredicated = false;
  for (;;) {
    const auto id = static_cast<LineId>(lines_.size());
    const auto firstOp = static_cast<uint32_t>(ops_.size());
    // No branch may enter an IT block, so what looks like one must come from misread data.
    if (itState == 0) remember(pointer, id);
    const uint64_t offset = section != nullptr ? code_.withoutMode(pointer) - section->address : 0;
    Line& line = lines_.emplace_back();
    if (section != nullptr && offset < section->bytes.size()) {
      static_cast<Instruction&>(line) =
          decoder_->decode(pointer, section->bytes.subspan(offset), itState, ops_);
    } else {
      line.length = 1;
      ops_.emplace_back();
    }
    line.pointer = pointer;
    line.firstOp = firstOp;
    line.opCount = static_cast<uint16_t>(ops_.size() - firstOp);
    const bool predicated = line.predicate != Condition::Always;
    line.leader = afterPredicated && !predicated;
    afterPredicated = predicated;

    if (line.opCount != 0 && ops_.back().kind >= OpKind::Branch) {
      const Op& last = ops_.back();
      line.isCall = last.kind == OpKind::Call || last.kind == OpKind::SystemCall;
      const bool branches = last.kind == OpKind::Branch;
      const Address target = code_.addressOf(last.immediate);
      if (branches && isInner(target)) pending_.push_back(target);
      const bool goesOn = line.isCall || (branches && last.condition != Condition::Always);
      if (!goesOn && !predicated) return;
    }
    pointer = line.following();
    if (offset + line.length >= section->bytes.size() || !continuesAfter(line, end)) return;
    const LineId known = itState == 0 ? find(pointer) : kNoLine;
    line.next = known != kNoLine ? known : id + 1;
    if (known != kNoLine) {
      lines_[known].leader = true;
      return;
    }
  }
}

void Listing::forgetBlocks() {
  for (Line& line : lines_) line.block = kNoBlock, line.ran = false;
}

}  // namespace stackcheck
