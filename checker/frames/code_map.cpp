#include "checker/frames/code_map.h"

#include <llvm/Support/Endian.h>

#include <algorithm>
#include <cstring>

#include "checker/frames/interpreter.h"
#include "checker/frames/known_names.h"
#include "checker/image/builder.h"
#include "checker/support/parallel.h"
#include "checker/support/sort_unique.h"

namespace stackcheck {

CodeMap::CodeMap(const Image& image, std::span<const Address> moreEntries)
    : image_(image),
      abi_(abiOf(image.target)),
      addressMask_(abi_.wordSize == 4 ? UINT32_MAX : UINT64_MAX),
      interpreters_(workerCount()) {
  for (const ResolvedFunction& function : image.resolvedFunctions) {
    add(function.address, 0, Routine::Resolved);
  }
  addSymbols();
  addUnwindRanges();
  for (const ResolvedFunction& function : image.resolvedFunctions) add(function.resolver);
  if (image.entry && mayBeCode(*image.entry)) add(*image.entry);
  for (const Address entry : moreEntries) routines_[add(entry).index].vector = true;
  addLabels();

  const auto cover = [&](Address begin, Address end) {
    codeBegin_ = std::min(codeBegin_, begin);
    codeEnd_ = std::max(codeEnd_, end);
  };
  for (const Section& section : image.sections) {
    if (section.executable) cover(section.address, section.address + section.size);
  }
  for (const Routine& routine : routines_) cover(withoutMode(routine.entry), routine.entry + 1);
  codeBegin_ = std::min(codeBegin_, codeEnd_);
  findStoredPointers();

  if (abi_.globalPointer != kNoRegister) {
    if (const Symbol* symbol = image.symbolNamed("__global_pointer$")) {
      if (symbol->kind != SymbolKind::Import) globalPointer_ = symbol->address;
    }
  }
}

CodeMap::~CodeMap() = default;

Interpreter& CodeMap::interpreter(unsigned worker) const {
  if (!interpreters_[worker]) interpreters_[worker] = std::make_unique<Interpreter>(*this);
  return *interpreters_[worker];
}

void CodeMap::addSymbols() {
  for (const Symbol& symbol : image_.symbols) {
    if (symbol.kind != SymbolKind::Function && symbol.kind != SymbolKind::Import) continue;
    if (symbol.kind == SymbolKind::Import) {
      imports_ = {imports_.end == 0 ? symbol.address : imports_.begin,
                  symbol.address + ImageBuilder::kMadeUpStride};
    }
    const bool cold = namesColdPart(symbol.name);
    const Routine& routine = add(symbol.address | Address{symbol.thumb}, symbol.size,
                                 cold ? Routine::ColdPart : Routine::Code);
    Routine& changed = routines_[routine.index];
    changed.size = std::max(changed.size, symbol.size);
    changed.summary.returnsTwice |= returnsTwiceByName(symbol.name);
    if (routine.kind == Routine::External)
      changed.summary.returns = !neverReturnsByName(symbol.name);
  }
}

void CodeMap::addUnwindRanges() {
  for (const UnwindRange& range : image_.unwindRanges) {
    const Address pointer = withMode(range.begin);
    if (!mayBeCode(pointer) || inLinkageTable(range.begin)) continue;
    if (const Routine* routine = routineAt(pointer)) {
      if (routine->size == 0) routines_[routine->index].size = range.end - range.begin;
    } else if (!insideSizedThing(range.begin)) {
      // An index entry may only mark where the code before it ends.
      const Routine::Kind kind = range.inFrame ? Routine::ColdPart : Routine::Code;
      // It may begin with the padding before a symbol.
      add(pointer, std::min(range.end, nextStart(range.begin)) - range.begin,
          range.end == range.begin ? Routine::Guess : kind);
    }
  }
}

void CodeMap::addLabels() {
  for (const Symbol& symbol : image_.symbols) {
    if (symbol.kind != SymbolKind::Label || !symbol.global) continue;
    const Address pointer = withMode(symbol.address | Address{symbol.thumb});
    if (mayBeCode(pointer) && !insideSizedThing(symbol.address)) {
      add(pointer, symbol.size, Routine::Guess);
    }
  }
}

Address CodeMap::withMode(Address address) const {
  if (!abi_.hasThumbBit) return address;
  return address | Address{image_.target.cortexM || image_.mappingAt(address) == Mapping::Thumb};
}

const Routine& CodeMap::add(Address pointer, uint64_t size, Routine::Kind kind) {
  const auto index = static_cast<uint32_t>(routines_.size());
  const Address address = withoutMode(pointer);
  const auto [found, added] = indexAt_.insert(address, index);
  if (!added) return routines_[found];
  const Section* section = image_.sectionAt(address);
  if (kind != Routine::Resolved && (section == nullptr || section->bytes.empty())) {
    kind = Routine::External;
  }
  starts_.emplace_hint(starts_.end(), address, index);
  return routines_.emplace_back(Routine{pointer, size, kind, index, {}});
}

const Routine* CodeMap::routineAt(Address pointer) const {
  const uint32_t* index = indexAt_.find(withoutMode(pointer));
  return index == nullptr ? nullptr : &routines_[*index];
}

Address CodeMap::nextStart(Address address) const {
  const auto next = starts_.upper_bound(address);
  return next == starts_.end() ? addressMask_ : next->first;
}

Extent CodeMap::extentAt(Address address) const {
  // An entry point may lie inside a function, so the nearest start needn't be the one.
  constexpr int kMostInnerEntries = 8;
  const auto next = starts_.upper_bound(address);
  auto start = next;
  for (int tries = 0; tries < kMostInnerEntries && start != starts_.begin(); ++tries) {
    --start;
    const uint64_t size = routines_[start->second].size;
    if (address - start->first < size) return {start->first, start->first + size, true};
  }
  const Section* section = image_.sectionAt(address);
  if (section == nullptr || next == starts_.begin()) return {};
  const auto& [begin, index] = *std::prev(next);
  if (routines_[index].size != 0 || !section->contains(begin)) return {};
  return {begin, std::min(nextStart(address), section->address + section->size), false};
}

std::span<const Symbol> CodeMap::symbolsAt(Address address) const {
  return std::ranges::equal_range(image_.symbols, address, {}, &Symbol::address);
}

bool CodeMap::insideSizedThing(Address address) const {
  if (extentAt(address).sized) return true;
  const auto next = std::ranges::upper_bound(image_.symbols, address, {}, &Symbol::address);
  return next != image_.symbols.begin() &&
         std::ranges::any_of(symbolsAt(std::prev(next)->address), [&](const Symbol& symbol) {
           return symbol.kind == SymbolKind::Object && address - symbol.address < symbol.size;
         });
}

bool CodeMap::inLinkageTable(Address address) const {
  const Section* section = image_.sectionAt(address);
  return section != nullptr && (section->name.starts_with(".plt") || section->name == ".iplt");
}

bool CodeMap::mayBeCode(Address pointer) const {
  const Address address = withoutMode(pointer);
  const bool thumb = address != pointer;
  if (abi_.hasThumbBit && !thumb && (image_.target.cortexM || address % 4 != 0)) return false;
  if (!abi_.hasThumbBit && address % abi_.codeAlignment != 0) return false;
  const Section* section = image_.sectionAt(address);
  if (section == nullptr || !section->executable || section->bytes.empty()) return false;
  const std::optional<Mapping::Kind> mapping = image_.mappingAt(address);
  return !mapping || mapping == (thumb ? Mapping::Thumb : Mapping::Code);
}

void CodeMap::findStoredPointers() {
  if (image_.pointerWords) {
    for (const Address word : *image_.pointerWords) {
      const Section* section = image_.sectionAt(word);
      if (section == nullptr || section->metadata || section->name == ".got.plt") continue;
      const Address pointer = image_.read(word, abi_.wordSize).value_or(0);
      if (nearCode(pointer)) storedPointers_.push_back(pointer);
    }
  } else {
    for (const Section& section : image_.sections) {
      if (!section.metadata && section.name != ".got.plt") scanForPointers(section);
    }
  }
  sortUnique(storedPointers_);
}

// The interpreter finds what single literals hold, but not the entries of a table among them.
void CodeMap::scanFunctionForTables(const Routine& function, ByteSpan bytes) {
  const Address begin = withoutMode(function.entry);
  const size_t size = std::min<size_t>(function.size, bytes.size());
  for (size_t offset = -begin % abi_.wordSize; abi_.hasThumbBit && offset + abi_.wordSize <= size;
       offset += abi_.wordSize) {
    const Address pointer = llvm::support::endian::read32le(&bytes[offset]);
    const Routine* routine = nearCode(pointer) ? routineAt(pointer) : nullptr;
    if (routine != nullptr && routine->entry == pointer &&
        image_.mappingAt(begin + offset) == Mapping::Data)
      storedPointers_.push_back(pointer);
  }
}

void CodeMap::scanForPointers(const Section& section) {
  for (size_t offset = 0; offset + abi_.wordSize <= section.bytes.size(); ++offset) {
    const Address address = section.address + offset;

    if (const Routine* routine = section.executable ? routineAt(address) : nullptr) {
      if (routine->size != 0 && routine->size <= section.size) {
        scanFunctionForTables(*routine, section.bytes.subspan(offset));
        offset += routine->size - 1;
        continue;
      }
    }
    Address pointer = 0;
    std::memcpy(&pointer, &section.bytes[offset], abi_.wordSize);
    if (!nearCode(pointer)) continue;
    // A packed struct may hold a function pointer anywhere, but there it is no evidence of code.
    const Routine* routine = routineAt(pointer);
    if (routine != nullptr ? routine->entry == pointer : address % abi_.wordSize == 0) {
      storedPointers_.push_back(pointer);
    }
  }
}

}  // namespace stackcheck
