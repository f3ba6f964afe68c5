#include "checker/platform/vector_table.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>

namespace stackcheck {
namespace {

constexpr Address kMostVectors = 512;
constexpr Address kSystemVectors = 16;
// VTOR's low seven bits are zero.
constexpr Address kTableAlignment = 128;
// Nothing executes from here up, so vendors put magic numbers there.
constexpr Address kSystemRegion = 0xe0000000;

bool namesVectors(llvm::StringRef name) {
  return name.contains_insensitive("vect") || name.contains_insensitive("intvec") ||
         name.contains_insensitive("isr");
}

auto symbolsFrom(const Image& image, Address address) {
  return std::span(std::ranges::lower_bound(image.symbols, address, {}, &Symbol::address),
                   image.symbols.end());
}

bool isCodePointer(const Image& image, Address word) {
  const Section* section = word % 2 == 1 ? image.sectionAt(word - 1) : nullptr;
  if (!section) return false;
  for (const Symbol& symbol : symbolsFrom(image, word - 1)) {
    if (symbol.address != word - 1) break;
    if (symbol.kind == SymbolKind::Function) return true;
  }
  return section->executable && image.mappingAt(word - 1) != Mapping::Data;
}

bool holdsOnlyVectors(const Image& image, const Symbol& array) {
  for (Address offset = 0; offset < std::min(array.size, 4 * kMostVectors); offset += 4) {
    const Address word = image.read(array.address + offset, 4).value_or(1);
    if (word != 0 && !isCodePointer(image, word)) return false;
  }
  return true;
}

struct Extent {
  Address end = 0;
  // Up to here, a symbol's size says that the words are vectors.
  Address certainEnd = 0;
};

// Start-up code often gives its table no size, or builds it from several arrays.
Extent extentOf(const Image& image, Address start) {
  const Section& section = *image.sectionAt(start);
  Extent extent{std::min(section.address + section.size, start + 4 * kMostVectors), start};
  for (const Symbol& symbol : symbolsFrom(image, start)) {
    if (symbol.address >= extent.end) break;
    const bool array = symbol.kind == SymbolKind::Object && symbol.size > 0;
    if (symbol.address == start) {
      if (array) extent.certainEnd = start + symbol.size;
    } else if (symbol.kind == SymbolKind::Function ||
               (array && !namesVectors(symbol.name) && !holdsOnlyVectors(image, symbol))) {
      extent.end = symbol.address;
    }
  }
  return extent;
}

bool looksLikeTable(const Image& image, Address address) {
  const auto top = image.read(address, 4), reset = image.read(address + 4, 4);
  return top && *top != 0 && reset && isCodePointer(image, *reset) && !isCodePointer(image, *top);
}

}  // namespace

VectorTable readVectorTable(const Image& image, Address address) {
  VectorTable table{address, image.read(address, 4).value_or(0)};
  Extent extent = extentOf(image, address);
  for (unsigned number = kReset; address + 4 * number + 4 <= extent.end; ++number) {
    const Address slot = address + 4 * number;
    const Address word = image.read(slot, 4).value_or(0);
    const bool reserved = (number >= 7 && number <= 10) || number == 13;  // checksums go here
    if (isCodePointer(image, word)) {
      table.vectors.push_back({number, word});
      // With no symbols, the first handler after the table ends it.
      if (word > slot) extent.end = std::min(extent.end, word - 1);
    } else if (slot < extent.certainEnd) {
      const bool elsewhere = word % 2 == 1 && word < kSystemRegion && !reserved;
      if (elsewhere) table.vectors.push_back({number, word});
    } else if (number >= kSystemVectors && image.mappingAt(slot) == Mapping::Thumb) {
      break;
    }
  }
  return table;
}

std::optional<VectorTable> findVectorTable(const Image& image) {
  if (!image.target.cortexM || image.kind != ImageKind::Executable) return std::nullopt;
  std::optional<Address> best;
  int bestScore = 0;
  const auto consider = [&](Address address, std::string_view name, bool first) {
    if (address % 4 != 0 || !looksLikeTable(image, address)) return;
    const bool aligned = address % kTableAlignment == 0;
    const int score = (image.read(address + 4, 4) == image.entry ? 3 : 0) +
                      (namesVectors(name) ? 2 : 0) + (first ? 2 : 0) - (aligned ? 0 : 3);
    if (score > bestScore) std::tie(best, bestScore) = std::pair(address, score);
  };
  for (const Section& section : image.sections) {
    consider(section.address, section.name, &section == &image.sections.front());
  }
  for (const Symbol& symbol : image.symbols) {
    if (symbol.kind != SymbolKind::Function) consider(symbol.address, symbol.name, false);
  }
  return best ? std::optional(readVectorTable(image, *best)) : std::nullopt;
}

}  // namespace stackcheck
