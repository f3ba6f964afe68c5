#include "checker/image/dwarf/units.h"

#include <llvm/DebugInfo/DWARF/DWARFCompileUnit.h>
#include <llvm/DebugInfo/DWARF/DWARFDebugArangeSet.h>
#include <llvm/Support/MemoryBuffer.h>

#include <unordered_map>

#include "checker/image/bytes.h"
#include "checker/image/compressed.h"

namespace stackcheck::dwarf {
namespace {

using UnitRanges = std::vector<RangeIndex<Unit*>::Entry>;

// GCC lists each unit's code in .debug_aranges, which saves opening the unit.
std::unordered_map<uint64_t, std::vector<AddressRange>> readAranges(llvm::DWARFContext& context) {
  std::unordered_map<uint64_t, std::vector<AddressRange>> ranges;
  const llvm::DWARFDataExtractor data(context.getDWARFObj().getArangesSection(), true, 0);
  llvm::DWARFDebugArangeSet set;
  for (uint64_t offset = 0; data.isValidOffset(offset);) {
    if (llvm::errorToBool(set.extract(data, &offset, ignoreError))) break;
    std::vector<AddressRange>& ofUnit = ranges[set.getCompileUnitDIEOffset()];
    for (const auto& range : set.descriptors()) {
      ofUnit.push_back({range.Address, range.getEndAddress()});
    }
  }
  return ranges;
}

}  // namespace

Units::Units(const Image& image)
    : wordSize_(image.target.wordSize()),
      codeMask_(image.target.machine == Machine::Arm ? ~Address{1} : ~Address{0}),
      modules_(image.modules),
      storage_(image.storage) {
  const Section* first = image.sectionAt(0);
  if (first == nullptr || !first->executable || image.mappingAt(0) == Mapping::Data) return;
  for (const Symbol& symbol : image.symbols) {
    if (!first->contains(symbol.address)) break;
    if (symbol.kind == SymbolKind::Object) continue;
    if (symbol.address == 0) namesAtZero_.push_back(symbol.name);
    functionEnds_.insert(functionEnds_.end(), {symbol.address, symbol.address + symbol.size});
  }
  std::ranges::sort(functionEnds_);
}

void Units::open(const Module& module) {
  llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> sections;
  for (const Module::Unloaded& section : module.unloaded) {
    if (!isUsedDebugSection(section.name)) continue;
    const ByteSpan bytes =
        section.compressed ? decompress(section.bytes, wordSize_, storage_) : section.bytes;
    sections[section.name.substr(1)] = llvm::MemoryBuffer::getMemBuffer(asText(bytes), "", false);
  }
  if (!sections.contains("debug_info")) return;
  const auto noteDamage = [this](llvm::Error error) { damaged_ |= errorToBool(std::move(error)); };
  contexts_.push_back(
      llvm::DWARFContext::create(sections, wordSize_, true, noteDamage, ignoreError));
  for (const auto& unit : contexts_.back()->compile_units()) {
    if (unit->getAddressByteSize() == wordSize_) units_.push_back({unit.get(), module.bias});
  }
}

std::deque<Unit>& Units::all() {
  if (!std::exchange(opened_, true)) {
    for (const Module& module : modules_) open(module);
  }
  return units_;
}

void Units::indexUnits() {
  UnitRanges entries;
  const llvm::DWARFContext* context = nullptr;
  std::unordered_map<uint64_t, std::vector<AddressRange>> listed;
  for (Unit& unit : all()) {
    if (context != &unit.dwarf->getContext()) {
      context = &unit.dwarf->getContext();
      listed = readAranges(unit.dwarf->getContext());
    }
    const auto found = listed.find(unit.dwarf->getOffset());
    if (found == listed.end()) {
      for (const AddressRange& range : rangesOf(unit, unit.dwarf->getUnitDIE())) {
        entries.push_back({range, &unit});
      }
      continue;
    }
    for (const AddressRange& range : found->second) {
      if (const auto live = place(unit, range.begin, range.end)) entries.push_back({*live, &unit});
    }
  }
  index_.emplace(std::move(entries));
}

Unit* Units::unitAt(Address address) {
  if (!index_) indexUnits();
  const auto* found = index_->find(address);
  return found == nullptr ? nullptr : found->value;
}

Die Units::functionAt(Unit& unit, Address address) const {
  if (!unit.functions) {
    std::vector<RangeIndex<Die>::Entry> entries;
    for (const llvm::DWARFDebugInfoEntry& entry : unit.dwarf->dies()) {
      if (entry.getTag() != llvm::dwarf::DW_TAG_subprogram) continue;
      const Die die(unit.dwarf, &entry);
      for (const AddressRange& range : rangesOf(unit, die)) {
        const char* name = range.begin == 0 ? die.getName(llvm::DINameKind::LinkageName) : nullptr;
        if (name == nullptr || std::ranges::count(namesAtZero_, std::string_view(name)) != 0) {
          entries.push_back({range, die});
        }
      }
    }
    unit.functions.emplace(std::move(entries));
  }
  const auto* found = unit.functions->find(address);
  return found == nullptr ? Die() : found->value;
}

std::vector<AddressRange> Units::rangesOf(const Unit& unit, Die die) const {
  std::vector<AddressRange> result;
  const auto ranges = die ? llvm::expectedToOptional(die.getAddressRanges()) : std::nullopt;
  if (!ranges) return result;
  for (const llvm::DWARFAddressRange& range : *ranges) {
    if (const auto live = place(unit, range.LowPC, range.HighPC)) result.push_back(*live);
  }
  return result;
}

std::optional<AddressRange> Units::place(const Unit& unit, uint64_t begin, uint64_t end) const {
  begin &= codeMask_;
  end &= codeMask_;
  if (end <= begin) return std::nullopt;
  if (begin == 0) {
    const bool live = unit.bias == 0 && !namesAtZero_.empty();
    if (!live || !std::ranges::binary_search(functionEnds_, end)) return std::nullopt;
  }
  return AddressRange{begin + unit.bias, end + unit.bias};
}

}  // namespace stackcheck::dwarf
