// Linker scripts name a stack in many ways, and one image may have several that disagree. Each
// that describes this stack gives a floor, as does the data below it, and the highest floor wins.
#include "checker/platform/limits.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>

namespace stackcheck {
namespace {

// Data further below a stack than this is in another memory.
constexpr Address kLargestMemory = 16 << 20;

struct Convention {
  std::string_view top;
  std::string_view other;
  enum Kind : uint8_t { Bottom, EitherEnd, Size } kind = Bottom;
};

constexpr Convention kConventions[] = {
    {"__StackTop", "__StackBottom"},  // Pico SDK, whose __StackLimit is lower: it ends the heap
    {"__StackTop", "__StackLimit"},   // CMSIS, nRF
    {"__StackOneTop", "__StackOneBottom"},
    {"_estack", "_Min_Stack_Size", Convention::Size},  // STM32Cube
    {"_estack", "_sstack"},
    {"_stack_start", "_stack_end", Convention::EitherEnd},  // cortex-m-rt starts at the top
    {"__stack_start", "__stack_end", Convention::EitherEnd},
    {"__stack_start__", "__stack_end__", Convention::EitherEnd},
    {"__stack", "__stack_size", Convention::Size},  // picolibc
    {"__stack", "__heap_end"},
    {"_sp", "__stack_size", Convention::Size},  // SiFive
    {"__stack_top", "__stack_size", Convention::Size},
    {"__stack_top", "__stack_bottom"},
    {"__stack_top", "__stack_limit"},
    {"_stack_top", "_stack_bottom"},
    {"__main_stack_end__", "__main_stack_base__"},  // ChibiOS
    {"__process_stack_end__", "__process_stack_base__"},
};

struct Floor {
  Address address = 0;
  std::string source;
};

struct Region {
  Floor floor;
  Address top = 0;
};

std::vector<Region> statedRegions(const Image& image) {
  std::vector<Region> regions;
  for (const Convention& convention : kConventions) {
    const Symbol* top = image.symbolNamed(convention.top);
    const Symbol* other = top ? image.symbolNamed(convention.other) : nullptr;
    if (!other) continue;
    if (convention.kind == Convention::EitherEnd && other->address > top->address) {
      std::swap(top, other);
    }
    const std::string topName(top->name), otherName(other->name);
    const Floor floor =
        convention.kind == Convention::Size
            ? Floor{top->address - other->address, otherName + ", reserved below " + topName}
            : Floor{other->address, topName + " - " + otherName};
    if (floor.address < top->address) regions.push_back({floor, top->address});
  }
  return regions;
}

std::span<const Symbol> symbolsIn(const Image& image, Address begin, Address end) {
  return {std::ranges::lower_bound(image.symbols, begin, {}, &Symbol::address),
          std::ranges::lower_bound(image.symbols, end, {}, &Symbol::address)};
}

bool isVariable(const Symbol& symbol) {
  return symbol.kind == SymbolKind::Object && symbol.size > 0;
}

// Such a section only makes the link fail if memory is short, and may lie anywhere.
bool onlyReservesStack(const Image& image, const Section& section) {
  return llvm::StringRef(section.name).contains_insensitive("stack") &&
         llvm::none_of(symbolsIn(image, section.address, section.address + section.size),
                       isVariable);
}

// For a stack inside a section. A label is only a guess, which mustn't overrule the linker script.
Floor floorInside(const Image& image, const Section& section, Address top, bool guess) {
  for (const Symbol& symbol : llvm::reverse(symbolsIn(image, section.address, top))) {
    const std::string name(symbol.name);
    if (isVariable(symbol) && symbol.address + symbol.size < top) {
      return {symbol.address + symbol.size, "the room above " + name};
    }
    if (isVariable(symbol)) return {symbol.address, "the array " + name};
    if (guess && symbol.address > section.address) {
      return {symbol.address, "the room above " + name};
    }
  }
  return {section.address, "section " + std::string(section.name)};
}

std::optional<Floor> floorOfData(const Image& image, Address top, bool guess) {
  if (const Section* section = image.sectionAt(top - 1)) {
    const bool atItsEnd = section->address + section->size == top;
    if (atItsEnd || !onlyReservesStack(image, *section)) {
      return floorInside(image, *section, top, guess);
    }
  }
  std::optional<Floor> reserved;
  for (const Section& section : llvm::reverse(image.sections)) {
    const Address end = section.address + section.size;
    if (end > top) continue;
    if (top - end > kLargestMemory) break;
    const std::string name(section.name);
    const std::string toTop = " the stack's top at " + hex(top) + ", which a heap may share";
    if (!onlyReservesStack(image, section))
      return Floor{end, "the room between " + name + " and" + toTop};
    if (guess) reserved = {section.address, "the room from " + name + " to" + toTop};
  }
  return reserved;
}

}  // namespace

void findLimit(const Image& image, std::optional<Address> top, Stack& stack,
               std::vector<std::string>* notes) {
  const std::vector<Region> regions = statedRegions(image);
  if (!top && regions.empty()) return;
  if (!top) top = regions.front().top;
  std::optional<Floor> floor;
  const auto raise = [&](const std::optional<Floor>& other) {
    if (other && (!floor || other->address > floor->address)) floor = other;
  };
  for (const Region& region : regions) {
    if (region.floor.address < *top && *top <= region.top) raise(region.floor);
  }
  if (notes && !floor && !regions.empty()) {
    notes->push_back("The stack starts at " + hex(*top) + ", not at " + hex(regions.front().top) +
                     ", so its limit isn't " + regions.front().floor.source + ".");
  }
  raise(floorOfData(image, *top, /*guess=*/!floor));
  if (!floor) return;
  stack.limit = static_cast<Bytes>(std::min<Address>(*top - floor->address, kMostBytes - 1));
  stack.limitSource = floor->source;
}

std::optional<Bytes> roomAt(const Image& image, std::optional<Address> address) {
  const Section* section = address ? image.sectionAt(*address) : nullptr;
  if (!section || !section->writable) return std::nullopt;
  for (const Symbol& symbol : llvm::reverse(symbolsIn(image, section->address, *address + 1))) {
    if (!isVariable(symbol)) continue;
    if (*address - symbol.address >= symbol.size) break;
    return static_cast<uint32_t>(symbol.address + symbol.size - *address);
  }
  return std::nullopt;
}

}  // namespace stackcheck
