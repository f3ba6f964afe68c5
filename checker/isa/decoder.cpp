// Programs repeat a small share of all encodings, so each is translated once and then looked up.
// Translations are free of the instruction's address, which is added as ops are handed out.
#include "checker/isa/decoder.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/Support/Endian.h>

#include <algorithm>

#include "checker/isa/translator.h"

namespace stackcheck {
namespace {

using isa::Anchor;
using isa::Context;

// Up to 13 bytes of an encoding, their count and the context.
using Key = std::pair<uint64_t, uint64_t>;
constexpr unsigned kLongestKey = 13;
constexpr unsigned kDisplacementSize = 4;
// Holds the cache to about 10 MB.
constexpr size_t kMostEntries = 90'000;

struct Entry {
  uint32_t firstOp = 0;
  uint8_t opCount = 0;
  uint8_t nextItState = 0;
  Anchor anchor = Anchor::Instruction;
  Instruction instruction;
};

// The first 16 bytes of `bytes`, with zeros for those that are missing.
Key windowOf(std::span<const uint8_t> bytes) {
  std::array<uint8_t, 16> padded{};
  const uint8_t* start = bytes.data();
  if (bytes.size() < padded.size()) {
    std::ranges::copy(bytes, padded.begin());
    start = padded.data();
  }
  return {llvm::support::endian::read64le(start), llvm::support::endian::read64le(start + 8)};
}

Key keyOf(Key window, unsigned length, Context context) {
  const auto low = [](uint64_t word, unsigned bytes) {
    return bytes >= 8 ? word : word & ((uint64_t{1} << 8 * bytes) - 1);
  };
  const uint64_t tag = length << 16 | context.lowAddressBits << 8 | context.itState;
  return {low(window.first, length), (length > 8 ? low(window.second, length - 8) : 0) | tag << 40};
}

class CachingDecoder final : public Decoder {
 public:
  explicit CachingDecoder(const Target& target)
      : translator_(isa::makeTranslator(target)),
        isArm_(target.machine == Machine::Arm),
        addressMask_(target.wordSize() == 4 ? 0xffffffff : ~uint64_t{0}) {
    if (target.machine == Machine::I386 || target.machine == Machine::X86_64) {
      lengthGuesses_.resize(size_t{1} << kGuessBits);
    }
  }

  Instruction decode(Address address, std::span<const uint8_t> bytes, uint8_t& itState,
                     std::vector<Op>& ops) override {
    Context context;
    if (isArm_) {
      context = {static_cast<uint8_t>(address & 3), itState};
      address &= ~Address{1};
    }
    const Key window = windowOf(bytes);
    const unsigned keyLength =
        lengthGuesses_.empty() ? translator_->lengthOf(bytes, context) : guessFor(window);
    const auto found = entries_.find(keyOf(window, keyLength, context));
    Entry entry;
    std::span<const Op> lowered;
    if (found != entries_.end() && found->second.instruction.length <= bytes.size()) {
      entry = found->second;
      lowered = std::span(cachedOps_).subspan(entry.firstOp, entry.opCount);
    } else {
      lowered = translate(bytes, window, context, entry);
    }
    for (const Op& op : lowered) {
      Op& placed = ops.emplace_back(op);
      if (op.flags & isa::kRelative) {
        placed.flags &= ~isa::kRelative;
        placed.immediate = (anchorOf(entry, address, bytes) + op.immediate) & addressMask_;
      }
    }
    itState = entry.nextItState;
    return entry.instruction;
  }

 private:
  static constexpr unsigned kGuessBits = 16;

  // On x86, instructions that start alike mostly have the same length. No instruction is the start
  // of another, so a wrong guess can only miss the cache.
  uint8_t& guessFor(Key window) {
    const auto isPrefix = [](uint8_t byte) {
      return (byte & 0xf0) == 0x40 || byte == 0x0f || byte == 0x66 || (byte & 0xfe) == 0xf2;
    };
    unsigned prefixes = 0;
    while (prefixes < 3 && isPrefix(window.first >> 8 * prefixes)) ++prefixes;
    const uint64_t start = window.first << (48 - 8 * prefixes);
    return lengthGuesses_[start * 0x9e3779b97f4a7c15 >> (64 - kGuessBits) ^ (start >> 48)];
  }

  std::span<const Op> translate(std::span<const uint8_t> bytes, Key window, Context context,
                                Entry& entry) {
    const isa::Translation translation = translator_->translate(bytes, context);
    entry = {static_cast<uint32_t>(cachedOps_.size()), static_cast<uint8_t>(translation.ops.size()),
             translation.nextItState, translation.anchor, translation.instruction};
    const unsigned keyLength =
        entry.instruction.length - (entry.anchor == Anchor::Displacement ? kDisplacementSize : 0);
    if (!translation.repeatable || keyLength > kLongestKey) return translation.ops;
    if (!lengthGuesses_.empty()) guessFor(window) = keyLength;
    if (entries_.size() == kMostEntries) {
      entries_.clear();
      cachedOps_.clear();
      entry.firstOp = 0;
    }
    if (entries_.try_emplace(keyOf(window, keyLength, context), entry).second) {
      cachedOps_.insert(cachedOps_.end(), translation.ops.begin(), translation.ops.end());
    }
    return translation.ops;
  }

  static Address anchorOf(const Entry& entry, Address address, std::span<const uint8_t> bytes) {
    if (entry.anchor == Anchor::Instruction) return address;
    if (entry.anchor == Anchor::Page) return address & ~Address{0xfff};
    const uint8_t* displacement = &bytes[entry.instruction.length - kDisplacementSize];
    return address + static_cast<int32_t>(llvm::support::endian::read32le(displacement));
  }

  const std::unique_ptr<isa::Translator> translator_;
  const bool isArm_;
  const uint64_t addressMask_;
  llvm::DenseMap<Key, Entry> entries_;
  std::vector<Op> cachedOps_;
  std::vector<uint8_t> lengthGuesses_;
};

}  // namespace

std::unique_ptr<Decoder> makeDecoder(const Target& target) {
  return std::make_unique<CachingDecoder>(target);
}

}  // namespace stackcheck
