// Programs repeat a small share of all encodings, so each is translated once and then looked up.
// Translations are free of the instruction's address, which is added as ops are handed out.
#include "checker/isa/decoder.h"

#include <llvm/Support/Endian.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "checker/isa/translator.h"

namespace stackcheck {
namespace {

using isa::Anchor;
using isa::Context;

// Up to 13 bytes of an encoding, their count and the context.
using Key = std::pair<uint64_t, uint64_t>;
constexpr unsigned kLongestKey = 13;
constexpr unsigned kDisplacementSize = 4;
constexpr uint64_t kHashFactor = 0x9e3779b97f4a7c15;

// One cache line. No encoding has the key of an empty entry.
struct alignas(64) Entry {
  Key key;
  Instruction instruction;
  uint8_t opCount = 0;
  uint8_t nextItState = 0;
  Anchor anchor = Anchor::Instruction;
  bool relative = false;
  // Where the ops are, if they are too many for `ops`.
  uint32_t firstSpilt = 0;
  std::array<Op, 2> ops;
};

// Each key has one place, which the latest to come takes. The table grows with the program.
class Cache {
 public:
  const Entry& placeOf(Key key) const { return entries_[indexOf(key)]; }

  std::span<const Op> opsOf(const Entry& entry) const {
    return {entry.opCount <= entry.ops.size() ? entry.ops.data() : &spilt_[entry.firstSpilt],
            entry.opCount};
  }

  void insert(Entry entry, std::span<const Op> ops) {
    if (spilt_.size() > kMostSpilt) *this = Cache();
    if (++inserted_ > entries_.size() / 2 && bits_ < kMostBits) grow();
    if (ops.size() <= entry.ops.size()) {
      std::ranges::copy(ops, entry.ops.begin());
    } else {
      entry.firstSpilt = static_cast<uint32_t>(spilt_.size());
      spilt_.insert(spilt_.end(), ops.begin(), ops.end());
    }
    entries_[indexOf(entry.key)] = entry;
  }

 private:
  static constexpr unsigned kMostBits = 16;
  static constexpr size_t kMostSpilt = 1 << 20;

  size_t indexOf(Key key) const {
    return (key.first + std::rotl(key.second, 29)) * kHashFactor >> (64 - bits_);
  }

  void grow() {
    bits_ += 2;
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(size_t{1} << bits_))) {
      if (entry.key != Key()) entries_[indexOf(entry.key)] = entry;
    }
  }

  unsigned bits_ = 10;
  size_t inserted_ = 0;
  std::vector<Entry> entries_{size_t{1} << bits_};
  std::vector<Op> spilt_;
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
  const uint64_t tag = (length + 1) << 16 | context.lowAddressBits << 8 | context.itState;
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
    const Key key = keyOf(window, keyLength, context);
    const Entry& cached = cache_.placeOf(key);
    const bool hit = cached.key == key && cached.instruction.length <= bytes.size();
    const std::span<const Op> lowered =
        hit ? cache_.opsOf(cached) : translate(bytes, window, context);
    const Entry& entry = hit ? cached : translated_;
    for (const Op& op : lowered) ops.push_back(op);
    if (entry.relative) {
      for (Op& op : std::span(ops).last(lowered.size())) {
        if ((op.flags & isa::kRelative) == 0) continue;
        op.flags ^= isa::kRelative | Op::kFromHere;
        op.immediate = (anchorOf(entry, address, bytes) + op.immediate) & addressMask_;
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
    return lengthGuesses_[start * kHashFactor >> (64 - kGuessBits) ^ (start >> 48)];
  }

  // Sets `translated_`.
  [[gnu::noinline]] std::span<const Op> translate(std::span<const uint8_t> bytes, Key window,
                                                  Context context) {
    const isa::Translation translation = translator_->translate(bytes, context);
    const unsigned keyLength = translation.instruction.length -
                               (translation.anchor == Anchor::Displacement ? kDisplacementSize : 0);
    translated_ = {.instruction = translation.instruction,
                   .opCount = static_cast<uint8_t>(translation.ops.size()),
                   .nextItState = translation.nextItState,
                   .anchor = translation.anchor,
                   .relative = std::ranges::any_of(translation.ops, [](const Op& op) {
                     return (op.flags & isa::kRelative) != 0;
                   })};
    if (!translation.repeatable || keyLength > kLongestKey) return translation.ops;
    if (!lengthGuesses_.empty()) guessFor(window) = keyLength;
    translated_.key = keyOf(window, keyLength, context);
    cache_.insert(translated_, translation.ops);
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
  Cache cache_;
  Entry translated_;
  std::vector<uint8_t> lengthGuesses_;
};

}  // namespace

std::unique_ptr<Decoder> makeDecoder(const Target& target) {
  return std::make_unique<CachingDecoder>(target);
}

}  // namespace stackcheck
