#include "checker/image/image.h"

#include <algorithm>

#include "checker/image/bytes.h"

namespace stackcheck {

const Section* Image::sectionAt(Address address) const {
  const auto after = std::ranges::upper_bound(sections, address, {}, &Section::address);
  return after != sections.begin() && after[-1].contains(address) ? &after[-1] : nullptr;
}

const Section* Image::sectionNamed(std::string_view name) const {
  const auto found = std::ranges::find(sections, name, &Section::name);
  return found == sections.end() ? nullptr : &*found;
}

const Symbol* Image::symbolNamed(std::string_view name) const {
  const Symbol* local = nullptr;
  for (const std::vector<Symbol>* table : {&symbols, &numbers}) {
    for (const Symbol& symbol : *table) {
      if (symbol.name != name) continue;
      if (symbol.global) return &symbol;
      if (local == nullptr) local = &symbol;
    }
  }
  return local;
}

std::optional<Mapping::Kind> Image::mappingAt(Address address) const {
  const auto after = std::ranges::upper_bound(mappings, address, {}, &Mapping::address);
  if (after == mappings.begin()) return std::nullopt;
  const Section* section = sectionAt(address);
  if (section == nullptr || !section->contains(after[-1].address)) return std::nullopt;
  return after[-1].kind;
}

ByteSpan Image::bytesFrom(Address address) const {
  const Section* section = sectionAt(address);
  if (section == nullptr || section->bytes.empty()) return {};
  return section->bytes.subspan(address - section->address);
}

namespace {

std::optional<uint64_t> readIn(const Section* section, Address address, unsigned size) {
  if (section == nullptr || size > sizeof(uint64_t)) return std::nullopt;
  const uint64_t offset = address - section->address;
  if (size > section->size - offset) return std::nullopt;
  return section->bytes.empty() ? 0 : loadLittle(section->bytes.data() + offset, size);
}

}  // namespace

std::optional<uint64_t> Image::read(Address address, unsigned size) const {
  return readIn(sectionAt(address), address, size);
}

std::optional<uint64_t> Image::readConstant(Address address, unsigned size) const {
  const Section* section = sectionAt(address);
  // Once start-up is done with a table, a program may reuse its memory, as U-Boot does.
  if (section == nullptr || section->writable || section->metadata) return std::nullopt;
  const std::optional<uint64_t> value = readIn(section, address, size);
  if (!value || !section->setAtStartUp) return value;
  const bool isAddress = pointerWords ? std::ranges::binary_search(*pointerWords, address)
                                      : *value != 0 && sectionAt(*value) != nullptr;
  return size == target.wordSize() && isAddress ? value : std::nullopt;
}

}  // namespace stackcheck
