#include "checker/image/linked.h"

#include <algorithm>

#include "checker/image/attributes.h"
#include "checker/image/dynamic_relocations.h"
#include "checker/image/sections.h"
#include "checker/image/unwind.h"

namespace stackcheck {
namespace {

// Leaves a gap after the last section, so that an address past its end belongs to nothing.
Address nextFreeAddress(const Image& image) {
  constexpr Address kGap = 1 << 20;
  const Address end = image.sections.back().address + image.sections.back().size;
  return std::max(end, (end / kGap + 2) * kGap);
}

void addModule(Image& image, LinkedFile& file) {
  if (!image.modules.empty()) file.bias = nextFreeAddress(image);
  const std::vector<Section> sections = loadedSections(file.elf, file.bias);
  if (std::ranges::all_of(sections, &Section::metadata) ||
      std::ranges::any_of(file.elf.sections, [](const ElfSection& section) {
        return section.name == ".text" && section.type == SHT_NOBITS && section.size != 0;
      })) {
    file.elf.fail("no code in this file; if it holds only debug info, give the program itself");
  }
  image.sections.insert(image.sections.end(), sections.begin(), sections.end());
  Module module{file.elf.input.path, file.bias};
  for (const ElfSection& section : file.elf.sections) {
    if (!section.allocated() && section.type != SHT_NULL) {
      module.unloaded.push_back(describeUnloaded(section));
    }
  }
  image.modules.push_back(std::move(module));
  image.storage.push_back(file.elf.input.storage);
}

void addSymbols(ImageBuilder& builder, const LinkedFile& file) {
  for (const ElfSymbol& symbol : file.elf.symbols(SHT_SYMTAB)) {
    if (!symbol.defined()) continue;
    // Linker scripts mark out stacks and heaps in sections that have an address but aren't loaded.
    if (symbol.inSection()) {
      const ElfSection& home = file.elf.sections[symbol.section];
      if (!home.allocated() && home.address == 0) continue;
    }
    builder.addSymbol(symbol, file.addressOf(symbol), false);
  }
  builder.endSymbolTable();
  for (const ElfSymbol& symbol : file.dynamicSymbols) {
    if (!symbol.defined()) continue;
    builder.addSymbol(symbol, file.addressOf(symbol), symbol.binding != STB_LOCAL);
  }
}

// A linker script may merge the tables into other sections. Missing them would lose every catch
// block, so they are then found by their symbols or by their shape.
void addUnwindTables(ImageBuilder& builder, const LinkedFile& file) {
  Image& image = builder.image;
  const ElfFile& elf = file.elf;
  const bool isArm = elf.machine == Machine::Arm;
  const Symbol* start = isArm && file.bias == 0 ? image.symbolNamed("__exidx_start") : nullptr;
  const Symbol* end = start != nullptr ? image.symbolNamed("__exidx_end") : nullptr;
  const ByteSpan index = end != nullptr ? image.bytesFrom(start->address) : ByteSpan();
  const bool marked = !index.empty() && end->address - start->address - 1 < index.size();
  if (marked) {
    readArmIndex(image, start->address, index.first(end->address - start->address), elf.input.path);
  }
  for (const ElfSection& section : elf.sections) {
    if (marked && section.type == SHT_ARM_EXIDX) continue;
    builder.addUnwindTable(section, section.address + file.bias, elf.input.path);
  }
  const auto has = [&](std::string_view name) {
    return std::ranges::count(elf.sections, name, &ElfSection::name) != 0;
  };
  if (isArm || has(".eh_frame") || has(".go.buildinfo")) return;
  if (has(".symtab") && image.symbolNamed("_Unwind_Resume") == nullptr) return;
  for (const Section& section : loadedSections(elf, file.bias)) {
    searchForEhFrame(image, section, elf.input.path);
  }
}

std::optional<Address> findGlobalOffsetTable(const Image& image, const ElfFile& elf) {
  if (const auto address = elf.dynamicValue(DT_PLTGOT)) return address;
  const Section* section = image.sectionNamed(".got.plt");
  if (section == nullptr) section = image.sectionNamed(".got");
  return section == nullptr ? std::nullopt : std::optional(section->address);
}

}  // namespace

Image loadLinked(std::vector<ElfFile> elfFiles) {
  std::vector<LinkedFile> files(std::make_move_iterator(elfFiles.begin()),
                                std::make_move_iterator(elfFiles.end()));
  sortInLoadOrder(files);
  std::vector<const ElfFile*> views;
  for (const LinkedFile& file : files) views.push_back(&file.elf);

  ImageBuilder builder;
  Image& image = builder.image;
  const ElfFile& main = files[0].elf;
  image.target = findTarget(views);
  image.kind = files[0].isLibrary() ? ImageKind::SharedLibrary : ImageKind::Executable;
  if (main.type == ET_DYN) image.pointerWords.emplace();
  for (LinkedFile& file : files) addModule(image, file);
  const Section* start = image.sectionAt(main.entry);
  if (main.entry != 0 || (start != nullptr && start->executable && !image.target.cortexM)) {
    image.entry = main.entry;
  }
  image.globalOffsetTable = findGlobalOffsetTable(image, main);

  builder.setFirstFreeAddress(nextFreeAddress(image));
  for (const LinkedFile& file : files) addSymbols(builder, file);
  applyDynamicRelocations(builder, files);
  for (const LinkedFile& file : files) addUnwindTables(builder, file);
  return builder.finish();
}

}  // namespace stackcheck
