// Function ranges and landing pads from .eh_frame (Linux Standard Base) and .ARM.exidx (Arm's
// exception-handling ABI). Both lead to the same table of call sites, the LSDA. Unwind rules are
// skipped: frames come from the code.
#include "checker/image/unwind.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "checker/image/eh_pointer.h"
#include "checker/support/error.h"

namespace stackcheck {
namespace {

bool isCode(const Image& image, Address address) {
  const Section* section = image.sectionAt(address);
  return section != nullptr && section->executable;
}

// From `address` on, the unwinder pops this many bytes of arguments.
struct ArgumentBytes {
  Address address = 0;
  Bytes bytes = 0;
};

// Adds a pad once for each argument size in its range.
void addPad(Image& image, LandingPad pad, std::span<const ArgumentBytes> arguments) {
  auto next = std::ranges::upper_bound(arguments, pad.begin, {}, &ArgumentBytes::address);
  if (next != arguments.begin()) pad.argumentBytes = next[-1].bytes;
  for (; next != arguments.end() && next->address < pad.end; ++next) {
    if (next->address > pad.begin) {
      image.landingPads.push_back({pad.begin, next->address, pad.pad, pad.argumentBytes});
    }
    pad.begin = next->address;
    pad.argumentBytes = next->bytes;
  }
  image.landingPads.push_back(pad);
}

void readCallSites(Image& image, ByteReader in, Address function,
                   std::span<const ArgumentBytes> arguments) {
  const unsigned wordSize = image.target.wordSize();
  const Address codeMask = image.target.machine == Machine::Arm ? ~Address{1} : ~Address{0};
  const uint8_t baseEncoding = in.fixed(1);
  const Address base =
      baseEncoding == kEhPointerOmitted ? function : readEhPointer(in, baseEncoding, wordSize);
  if (in.fixed(1) != kEhPointerOmitted) in.uleb();
  const uint8_t encoding = in.fixed(1);
  Address previousEnd = function;
  for (ByteReader sites = in.part(in.uleb()); sites.left() != 0;) {
    const Address begin = function + readEhPointer(sites, encoding, wordSize);
    const Address end = begin + readEhPointer(sites, encoding, wordSize);
    const uint64_t pad = readEhPointer(sites, encoding, wordSize);
    sites.uleb();
    // The sites are in order. With basic-block sections, those of the next part follow.
    if (begin < previousEnd || end < begin) break;
    previousEnd = end;
    if (pad != 0) addPad(image, {begin, end, (base + pad) & codeMask}, arguments);
  }
}

struct Cie {
  uint64_t codeAlignment = 1;
  uint8_t addressEncoding = 0;
  uint8_t lsdaEncoding = kEhPointerOmitted;
  bool augmented = false;
};

Cie readCie(ByteReader in, unsigned wordSize) {
  Cie cie;
  const uint8_t version = in.fixed(1);
  const std::string_view augmentation = in.text();
  if (version >= 4) in.take(2);
  cie.codeAlignment = in.uleb();
  in.sleb();
  version == 1 ? in.fixed(1) : in.uleb();
  cie.augmented = augmentation.starts_with('z');
  if (!cie.augmented) return cie;
  ByteReader data = in.part(in.uleb());
  for (const char letter : augmentation) {
    if (letter == 'L') cie.lsdaEncoding = data.fixed(1);
    if (letter == 'R') cie.addressEncoding = data.fixed(1);
    if (letter == 'P') readEhPointer(data, data.fixed(1), wordSize);
  }
  return cie;
}

// One letter for each operand of a DW_CFA opcode below 0x40: unsigned, signed or a block.
std::string_view operandsOf(uint8_t opcode) {
  constexpr std::string_view kOperands[] = {"",   "",   "",   "",  "",   "uu", "u", "u",
                                            "u",  "uu", "",   "",  "uu", "u",  "u", "b",
                                            "ub", "us", "us", "s", "uu", "us", "ub"};
  constexpr uint8_t kNegativeOffsetExtended = 0x2f;
  if (opcode < std::size(kOperands)) return kOperands[opcode];
  return opcode == kNegativeOffsetExtended ? "uu" : "";
}

std::vector<ArgumentBytes> readArgumentBytes(ByteReader in, const Cie& cie, Address at,
                                             unsigned wordSize) {
  enum : uint8_t { kSetLoc = 1, kAdvance1 = 2, kAdvance4 = 4, kArgsSize = 0x2e };
  std::vector<ArgumentBytes> changes;
  while (in.left() != 0) {
    const uint8_t opcode = in.fixed(1);
    if (opcode >= 0x40) {
      if (opcode < 0x80) at += (opcode & 0x3f) * cie.codeAlignment;
      if (opcode >> 6 == 2) in.uleb();
    } else if (opcode == kSetLoc) {
      at = readEhPointer(in, cie.addressEncoding, wordSize);
    } else if (opcode >= kAdvance1 && opcode <= kAdvance4) {
      at += in.fixed(1U << (opcode - kAdvance1)) * cie.codeAlignment;
    } else if (opcode == kArgsSize) {
      changes.push_back({at, static_cast<uint32_t>(in.uleb())});
    } else {
      for (const char operand : operandsOf(opcode)) {
        const uint64_t value = operand == 's' ? in.sleb() : in.uleb();
        if (operand == 'b') in.take(value);
      }
    }
  }
  return changes;
}

bool opensInFrame(ByteReader in, unsigned wordSize) {
  enum : uint8_t { kDefCfa = 0x0c, kDefCfaOffset = 0x0e };
  const uint8_t opcode = in.left() != 0 ? in.fixed(1) : 0;
  if (opcode == kDefCfa) in.uleb();
  return (opcode == kDefCfa || opcode == kDefCfaOffset) && in.uleb() > wordSize;
}

void readFde(Image& image, ByteReader in, const Cie& cie, std::string_view path) {
  const unsigned wordSize = image.target.wordSize();
  // Linkers leave 0 in the address of a function that they discarded.
  ByteReader stored = in;
  if (readEhPointer(stored, cie.addressEncoding & 0xf, wordSize) == 0) return;
  Address begin = readEhPointer(in, cie.addressEncoding, wordSize);
  if (image.target.machine == Machine::Arm) begin &= ~Address{1};
  const Address end = begin + readEhPointer(in, cie.addressEncoding & 0xf, wordSize);
  if (end <= begin || !isCode(image, begin) || !isCode(image, end - 1)) return;
  ByteReader data = in.part(cie.augmented ? in.uleb() : 0);
  image.unwindRanges.push_back({begin, end, opensInFrame(in, wordSize)});
  const Address lsda = data.left() == 0 ? 0 : readEhPointer(data, cie.lsdaEncoding, wordSize);
  if (lsda == 0) return;
  readCallSites(image, {image.bytesFrom(lsda), lsda, path, "exception table"}, begin,
                readArgumentBytes(in, cie, begin, wordSize));
}

// A CIE has an id of 0, a version, and an augmentation such as "zR" or "zPLR".
bool startsCie(std::string_view bytes) {
  if (bytes.size() < 16 || bytes.substr(4, 4) != std::string_view("\0\0\0\0", 4)) return false;
  const std::string_view augmentation = bytes.substr(9, 7);
  const size_t length = augmentation.find_first_not_of("zPLRSBG");
  return (bytes[8] == 1 || bytes[8] == 3) && augmentation[0] == 'z' && length > 1 &&
         length < augmentation.size() && augmentation[length] == '\0';
}

// How many of these bytes are CIEs, and FDEs that refer to those.
size_t lengthOfRecords(ByteSpan bytes) {
  std::unordered_set<size_t> cies;
  size_t at = 0;
  while (bytes.size() - at >= 8) {
    const uint64_t length = loadLittle(&bytes[at], 4);
    if (length < 12 || length > bytes.size() - at - 4) break;
    if (startsCie(asText(bytes.subspan(at)))) {
      cies.insert(at);
    } else if (!cies.contains(at + 4 - loadLittle(&bytes[at + 4], 4))) {
      break;
    }
    at += 4 + length;
  }
  return at;
}

Address prel31(Address place, uint64_t word) {
  return static_cast<uint32_t>(place + signExtend(word, 31));
}

}  // namespace

void readEhFrame(Image& image, Address address, ByteSpan bytes, std::string_view path) {
  std::unordered_map<Address, Cie> cies;
  for (ByteReader in(bytes, address, path, ".eh_frame"); in.left() >= 4;) {
    const Address start = in.address();
    uint64_t length = in.fixed(4);
    if (length == 0) continue;
    if (length == 0xffffffff) length = in.fixed(8);
    ByteReader record = in.part(length);
    const Address place = record.address();
    const uint64_t distance = record.fixed(4);
    if (distance == 0) {
      cies[start] = readCie(record, image.target.wordSize());
      continue;
    }
    const auto cie = cies.find(place - distance);
    if (cie == cies.end()) in.fail();
    readFde(image, record, cie->second, path);
  }
}

void searchForEhFrame(Image& image, const Section& section, std::string_view path) {
  constexpr size_t kLetterOffset = 9;
  const std::string_view text = asText(section.bytes);
  for (size_t at = text.find('z', kLetterOffset); at != text.npos; at = text.find('z', at + 1)) {
    const size_t start = at - kLetterOffset;
    if (!startsCie(text.substr(start))) continue;
    const size_t length = lengthOfRecords(section.bytes.subspan(start));
    try {
      readEhFrame(image, section.address + start, section.bytes.subspan(start, length), path);
    } catch (const InputError&) {
      // It was other data, which only began like a table.
    }
    if (length != 0) at += length - 1;
  }
}

void readArmIndex(Image& image, Address address, ByteSpan bytes, std::string_view path) {
  constexpr uint64_t kCannotUnwind = 1;
  constexpr uint64_t kCompact = 0x80000000;
  for (ByteReader in(bytes, address, path, ".ARM.exidx"); in.left() >= 8;) {
    const Address place = in.address();
    const Address function = prel31(place, in.fixed(4)) & ~Address{1};
    const uint64_t action = in.fixed(4);
    // Linkers add "cannot unwind" entries where code ends, so those mark no function.
    if (action == kCannotUnwind || !isCode(image, function)) continue;
    image.unwindRanges.push_back({function, function});
    if ((action & kCompact) != 0) continue;
    const Address entry = prel31(place + 4, action);
    ByteReader table(image.bytesFrom(entry), entry, path, ".ARM.extab");
    if ((table.fixed(4) & kCompact) != 0) continue;
    // After a personality routine come unwind opcodes, whose first byte counts their words.
    table.take((table.fixed(4) >> 24) * 4);
    readCallSites(image, table, function, {});
  }
}

}  // namespace stackcheck
