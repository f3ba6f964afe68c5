#include "linker/objects/layout.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "checker/image/compressed.h"

namespace stackcheck::objects {
namespace {

// Code may use fixed addresses, which must not be taken for ours. This one is far from where
// microcontrollers have memory or devices, and small code models can still reach it.
constexpr Address kBase = 0x35700000;
constexpr uint64_t kMostStoredBytes = uint64_t{1} << 31;

std::string_view outputName(std::string_view name) {
  constexpr std::string_view kMerged[] = {
      ".text",       ".rodata",    ".data.rel.ro", ".data",
      ".bss",        ".srodata",   ".sdata",       ".sbss",
      ".tdata",      ".ctors",     ".dtors",       ".init_array",
      ".fini_array", ".ARM.exidx", ".ARM.extab",   ".gcc_except_table"};
  for (const std::string_view merged : kMerged) {
    if (name.starts_with(merged) && (name.size() == merged.size() || name[merged.size()] == '.')) {
      return merged;
    }
  }
  return name.starts_with(".ARM.exidx") ? ".ARM.exidx" : name;
}

bool isKept(const ElfSection& section) {
  if (section.type == SHT_NULL || section.holdsRelocations()) return false;
  if (section.allocated()) return (section.flags & SHF_TLS) == 0 || section.type != SHT_NOBITS;
  if (section.name.starts_with(".debug_")) return isUsedDebugSection(section.name);
  return (section.type == SHT_PROGBITS || section.type == SHT_NOTE) &&
         (section.flags & SHF_EXCLUDE) == 0 && !section.name.starts_with(".llvm");
}

struct Output {
  struct Piece {
    Object::Placement* placement;
    ByteSpan source;
    uint64_t offset;
  };
  ElfSection section;
  std::vector<Piece> pieces;
};

class Planner {
 public:
  explicit Planner(Resolution& resolution)
      : resolution_(resolution), first_(resolution.objects.front().elf) {}

  Layout run() {
    for (Object& object : resolution_.objects) addSections(object);
    layout_.globalOffsetTable = kBase;
    layout_.end = kBase;
    reserve(first_, layout_.end, relocationBytes_, 1);
    placeCommons();
    // Code comes last, so that short branches reach the veneers and made-up addresses after it.
    for (const bool code : {false, true}) {
      for (Output& output : outputs_) {
        if (((output.section.flags & SHF_EXECINSTR) != 0) == code) place(output);
      }
    }
    const uint64_t veneers = first_.machine == Machine::Arm ? functions_ : 0;
    layout_.veneers = reserve(first_, layout_.end, veneers * kVeneerSize, kVeneerSize);
    provideSymbols();
    return std::move(layout_);
  }

 private:
  // Makes room at `end`, and returns where it starts.
  static uint64_t reserve(const ElfFile& elf, uint64_t& end, uint64_t size, uint64_t alignment) {
    const uint64_t top = elf.wordSize == 4 ? 0xf0000000 : uint64_t{1} << 46;
    alignment = std::clamp<uint64_t>(alignment, 1, top);
    const uint64_t start = (end + alignment - 1) / alignment * alignment;
    if (start > top || size > top - start) elf.fail("its sections don't fit in the address space");
    end = start + size;
    return start;
  }

  void addSections(Object& object) {
    layout_.storage.push_back(object.elf.input.storage);
    functions_ += std::ranges::count(object.symbols, STT_FUNC, &ElfSymbol::type);
    for (size_t i = 0; i < object.elf.sections.size(); ++i) {
      ElfSection section = object.elf.sections[i];
      if (section.holdsRelocations() && object.elf.section(section.info).allocated()) {
        relocationBytes_ += section.size;
      }
      if (object.placements[i].discarded || !isKept(section)) continue;
      if (!section.allocated() && (section.flags & SHF_COMPRESSED) != 0) {
        section.bytes = decompress(section.bytes, object.elf.wordSize, layout_.storage);
        section.size = section.bytes.size();
        section.alignment = 1;
      }
      Output& output = outputFor(section);
      const uint64_t before = output.section.size;
      const uint64_t offset =
          reserve(object.elf, output.section.size, section.size, section.alignment);
      output.section.alignment = std::max(output.section.alignment, section.alignment);
      output.pieces.push_back({&object.placements[i], section.bytes, offset});
      if (output.section.type != SHT_NOBITS) storedBytes_ += output.section.size - before;
      if (storedBytes_ > kMostStoredBytes) object.elf.fail("the objects' sections exceed 2 GiB");
    }
  }

  Output& outputFor(const ElfSection& section) {
    const std::string_view name = outputName(section.name);
    const uint64_t flags = section.flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR | SHF_TLS);
    const auto [found, added] =
        outputIndex_.try_emplace({name, flags, section.type == SHT_NOBITS}, outputs_.size());
    if (added) outputs_.push_back({{name, section.type, flags}});
    return outputs_[found->second];
  }

  void placeCommons() {
    const Address start = layout_.end;
    for (const Object& object : resolution_.objects) {
      for (size_t i = 0; i < object.symbols.size(); ++i) {
        const ElfSymbol& symbol = object.symbols[i];
        Global* global = object.globals[i];
        if (symbol.section == ElfSymbol::kCommon && global != nullptr &&
            global->symbol == &symbol) {
          global->commonAddress =
              reserve(object.elf, layout_.end, global->commonSize, symbol.value);
        }
      }
    }
    layout_.loaded.push_back(
        {".bss", SHT_NOBITS, SHF_ALLOC | SHF_WRITE, start, layout_.end - start});
  }

  void place(Output& output) {
    ElfSection& section = output.section;
    if (section.allocated()) {
      section.address =
          reserve(first_, layout_.end, section.size, std::max<uint64_t>(section.alignment, 16));
    }
    if (section.type != SHT_NOBITS && section.size != 0) {
      // Unlike a vector, calloc leaves the pages of a wide alignment gap untouched.
      const std::shared_ptr<void> buffer(std::calloc(section.size, 1), std::free);
      if (buffer == nullptr) throw std::bad_alloc();
      section.bytes = {static_cast<uint8_t*>(buffer.get()), section.size};
      layout_.storage.push_back(buffer);
    }
    for (const auto& [placement, source, offset] : output.pieces) {
      placement->address = section.address + offset;
      if (source.empty()) continue;
      placement->bytes = section.bytes.subspan(offset, source.size());
      std::ranges::copy(source, placement->bytes.begin());
    }
    (section.allocated() ? layout_.loaded : layout_.unloaded).push_back(section);
  }

  void provideSymbols() {
    const auto provide = [&](const std::string& start, const std::string& end,
                             const ElfSection& of) {
      layout_.provided[start] = of.address;
      layout_.provided[end] = of.address + of.size;
    };
    layout_.provided["_GLOBAL_OFFSET_TABLE_"] = layout_.globalOffsetTable;
    for (const std::string array : {"preinit_array", "init_array", "fini_array", "exidx"}) {
      const auto found = std::ranges::find(
          layout_.loaded, array == "exidx" ? ".ARM.exidx" : "." + array, &ElfSection::name);
      provide("__" + array + "_start", "__" + array + "_end",
              found == layout_.loaded.end() ? ElfSection{.address = kBase} : *found);
    }
    for (const ElfSection& section : layout_.loaded) {
      const std::string name(section.name);
      if (!name.starts_with('.')) provide("__start_" + name, "__stop_" + name, section);
    }
  }

  Resolution& resolution_;
  const ElfFile& first_;
  Layout layout_;
  std::vector<Output> outputs_;
  std::map<std::tuple<std::string_view, uint64_t, bool>, size_t> outputIndex_;
  uint64_t storedBytes_ = 0;
  // Upper bounds: a relocation is larger than the slot that it may need, and a function needs at
  // most one veneer.
  uint64_t relocationBytes_ = 0;
  uint64_t functions_ = 0;
};

}  // namespace

Layout layOut(Resolution& resolution) { return Planner(resolution).run(); }

}  // namespace stackcheck::objects
