#include "checker/image/builder.h"

#include <algorithm>
#include <tuple>

#include "checker/image/unwind.h"
#include "checker/support/error.h"

namespace stackcheck {
namespace {

bool isX86(Machine machine) { return machine == Machine::I386 || machine == Machine::X86_64; }

// "$t", "$d.12", or on RISC-V "$xrv32i2p1".
std::optional<Mapping::Kind> mappingKind(std::string_view name) {
  if (name.size() < 2 || name[0] != '$') return std::nullopt;
  if (name.size() > 2 && name[2] != '.' && !name.starts_with("$xrv")) return std::nullopt;
  switch (name[1]) {
    case 'a':
    case 'x':
      return Mapping::Code;
    case 't':
      return Mapping::Thumb;
    case 'd':
      return Mapping::Data;
    default:
      return std::nullopt;
  }
}

SymbolKind kindOf(const ElfSymbol& symbol) {
  if (symbol.section == ElfSymbol::kAbsolute) return SymbolKind::Label;
  if (symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC) return SymbolKind::Function;
  return symbol.type == STT_NOTYPE ? SymbolKind::Label : SymbolKind::Object;
}

// Most tables are in order already, but for a short tail.
template <class Items, class Key>
void sortBy(Items& items, Key key) {
  const auto tail = std::ranges::is_sorted_until(items, {}, key);
  std::ranges::stable_sort(tail, items.end(), {}, key);
  std::ranges::inplace_merge(items, tail, {}, key);
}

}  // namespace

Address ImageBuilder::madeUpAddress() {
  const Address top = image.target.wordSize() == 4 ? 0xffff0000 : ~Address{0xffff};
  if (nextFree_ >= top) {
    throw InputError(image.modules[0].path, "no free addresses are left for undefined symbols");
  }
  nextFree_ = (nextFree_ / kMadeUpStride + 1) * kMadeUpStride;
  return nextFree_;
}

Address ImageBuilder::importAddress(std::string_view name, bool weak) {
  const auto [found, added] = imports_.try_emplace(name, image.symbols.size());
  if (added) {
    image.symbols.push_back({.name = name,
                             .address = madeUpAddress(),
                             .kind = SymbolKind::Import,
                             .global = true,
                             .weak = true,
                             .thumb = image.target.cortexM});
  }
  Symbol& symbol = image.symbols[found->second];
  symbol.weak &= weak;
  return symbol.address + (symbol.thumb ? 1 : 0);
}

Address ImageBuilder::resolvedAddress(Address resolver) {
  const auto [found, added] = resolved_.try_emplace(resolver);
  if (added) {
    found->second = madeUpAddress();
    image.resolvedFunctions.push_back({found->second, resolver});
  }
  return found->second;
}

void ImageBuilder::addSymbol(const ElfSymbol& symbol, Address address, bool exported) {
  if (symbol.type == STT_FILE) {
    file_ = symbol.name;
    return;
  }
  if (symbol.name.empty() || symbol.type == STT_SECTION || symbol.type == STT_TLS) return;
  const bool global = symbol.binding != STB_LOCAL;
  if (!global && symbol.type == STT_NOTYPE) {
    if (symbol.name.starts_with(".L")) return;
    const auto kind = isX86(image.target.machine) ? std::nullopt : mappingKind(symbol.name);
    if (kind) return image.mappings.push_back({address, *kind});
  }
  Symbol result{
      symbol.name, global ? std::string_view() : file_, address, symbol.size, kindOf(symbol),
      global,      symbol.binding == STB_WEAK,          exported};
  if (symbol.type == STT_GNU_IFUNC) {
    result.address = resolvedAddress(address);
    result.size = 0;
  } else if (symbol.type == STT_FUNC && image.target.machine == Machine::Arm) {
    result.thumb = (address & 1) != 0 || image.target.cortexM;
    result.address &= ~Address{1};
  }
  const bool number = symbol.section == ElfSymbol::kAbsolute && symbol.type != STT_FUNC;
  const Section* section = number ? image.sectionAt(address) : nullptr;
  const bool stray = section != nullptr && (section->executable || !section->writable);
  (stray ? image.numbers : image.symbols).push_back(result);
}

void ImageBuilder::addUnwindTable(const ElfSection& section, Address address,
                                  std::string_view path) {
  if (!section.allocated()) return;
  if (section.name == ".eh_frame") {
    readEhFrame(image, address, section.bytes, path);
  } else if (section.type == SHT_ARM_EXIDX && image.target.machine == Machine::Arm) {
    readArmIndex(image, address, section.bytes, path);
  }
}

void ImageBuilder::finishSymbols() {
  std::vector<Symbol>& symbols = image.symbols;
  for (Symbol& symbol : symbols) {
    if (symbol.kind == SymbolKind::Label && image.target.machine == Machine::Arm) {
      symbol.thumb |= image.mappingAt(symbol.address) == Mapping::Thumb;
    }
  }
  // A symbol that both tables hold is kept once, as exported.
  std::ranges::sort(symbols, [](const Symbol& a, const Symbol& b) {
    if (a.address != b.address) return a.address < b.address;
    return std::tie(a.name, b.exported, a.file) < std::tie(b.name, a.exported, b.file);
  });
  const auto repeats = std::ranges::unique(symbols, [](const Symbol& a, const Symbol& b) {
    return a.address == b.address && a.name == b.name;
  });
  symbols.erase(repeats.begin(), repeats.end());
}

Image ImageBuilder::finish() {
  // Where an empty run of data and some code start together, the code is what follows.
  sortBy(image.mappings, [](const Mapping& mapping) {
    return std::pair(mapping.address, mapping.kind != Mapping::Data);
  });
  finishSymbols();
  sortBy(image.unwindRanges, &UnwindRange::begin);
  sortBy(image.landingPads, &LandingPad::begin);
  if (image.pointerWords) sortBy(*image.pointerWords, std::identity());
  return std::move(image);
}

}  // namespace stackcheck
