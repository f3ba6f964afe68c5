#include "checker/image/segment_sections.h"

#include <algorithm>

namespace stackcheck {
namespace {

uint32_t ifuncRelocationType(Machine machine) {
  switch (machine) {
    case Machine::Arm:
      return R_ARM_IRELATIVE;
    case Machine::AArch64:
      return R_AARCH64_IRELATIVE;
    case Machine::I386:
      return R_386_IRELATIVE;
    case Machine::X86_64:
      return R_X86_64_IRELATIVE;
    default:
      return R_RISCV_IRELATIVE;
  }
}

class Finder {
 public:
  explicit Finder(const ElfFile& elf) : elf_(elf) {}

  std::vector<ElfSection> run() {
    if (elf_.segments.size() > kMostSegments) elf_.fail("no section table, and over 256 segments");
    addDynamicTables();
    if (elf_.dynamic.empty() && elf_.segmentOfType(PT_TLS) != nullptr) addIfuncRelocations();
    for (const ElfSegment& segment : elf_.segments) {
      if (segment.type == PT_ARM_EXIDX && elf_.machine == Machine::Arm) {
        add(".ARM.exidx", SHT_ARM_EXIDX, segment.address, segment.size);
      }
      if (segment.type == PT_NOTE) add(".note", SHT_NOTE, segment.address, segment.size);
      if (segment.type == PT_DYNAMIC) add(".dynamic", SHT_DYNAMIC, segment.address, segment.size);
    }
    // The tables lie inside these, and win where they overlap.
    for (const ElfSegment& segment : elf_.segments) {
      if (segment.type == PT_LOAD) addSegment(segment);
    }
    return std::move(sections_);
  }

 private:
  static constexpr uint32_t kStrings = 1;
  static constexpr size_t kMostSegments = 256;

  MutableBytes bytesFrom(Address address) const {
    for (const ElfSegment& segment : elf_.segments) {
      if (segment.type == PT_LOAD && address - segment.address < segment.bytes.size()) {
        return segment.bytes.subspan(address - segment.address);
      }
    }
    return {};
  }

  ByteReader readerAt(Address address) const {
    return elf_.reader(bytesFrom(address), "dynamic section", address);
  }

  void add(std::string_view name, uint32_t type, Address address, uint64_t size) {
    readerAt(address).take(size);
    sections_.push_back(
        {name, type, SHF_ALLOC, address, size, kStrings, 0, 1, bytesFrom(address).first(size)});
  }

  void addTagged(std::string_view name, uint32_t type, int64_t tag, uint64_t size) {
    if (const auto address = elf_.dynamicValue(tag)) add(name, type, *address, size);
  }

  // A table whose size the file doesn't give is read where it lies, but claims no addresses.
  void addUnsized(std::string_view name, uint32_t type, int64_t tag) {
    if (const auto address = elf_.dynamicValue(tag)) {
      sections_.push_back({name, type, 0, *address, 0, kStrings, 0, 1, bytesFrom(*address)});
    }
  }

  uint64_t valueOf(int64_t tag) const { return elf_.dynamicValue(tag).value_or(0); }

  uint64_t hashedSymbolCount() const {
    if (const auto hash = elf_.dynamicValue(DT_HASH)) return readerAt(*hash + 4).fixed(4);
    const auto hash = elf_.dynamicValue(DT_GNU_HASH);
    if (!hash) return 0;
    ByteReader in = readerAt(*hash);
    const uint64_t buckets = in.fixed(4);
    const uint64_t firstHashed = in.fixed(4);
    const uint64_t bloomWords = in.fixed(4);
    in.take(4 + bloomWords * elf_.wordSize);
    uint64_t last = 0;
    for (uint64_t i = 0; i < buckets; ++i) last = std::max(last, in.fixed(4));
    if (last < firstHashed) return firstHashed;
    in.take((last - firstHashed) * 4);
    while ((in.fixed(4) & 1) == 0) ++last;
    return last + 1;
  }

  // A GNU hash table leaves out undefined symbols, which relocations still name.
  uint64_t symbolCount() const {
    uint64_t count = hashedSymbolCount();
    for (const ElfSection& table : sections_) {
      if (!table.holdsRelocations()) continue;
      elf_.forEachRelocation(table, [&](const ElfRelocation& relocation) {
        count = std::max(count, relocation.symbol + uint64_t{1});
      });
    }
    return count;
  }

  void addDynamicTables() {
    addTagged(".dynstr", SHT_STRTAB, DT_STRTAB, valueOf(DT_STRSZ));
    addTagged(".rel.dyn", SHT_REL, DT_REL, valueOf(DT_RELSZ));
    addTagged(".rela.dyn", SHT_RELA, DT_RELA, valueOf(DT_RELASZ));
    addTagged(".relr.dyn", SHT_RELR, DT_RELR, valueOf(DT_RELRSZ));
    addTagged(".rel.plt", valueOf(DT_PLTREL) == DT_REL ? SHT_REL : SHT_RELA, DT_JMPREL,
              valueOf(DT_PLTRELSZ));
    const uint64_t count = symbolCount();
    addTagged(".dynsym", SHT_DYNSYM, DT_SYMTAB,
              count * (elf_.wordSize == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)));
    addTagged(".gnu.version", SHT_GNU_versym, DT_VERSYM, count * 2);
    addUnsized(".gnu.version_d", SHT_GNU_verdef, DT_VERDEF);
    addUnsized(".gnu.version_r", SHT_GNU_verneed, DT_VERNEED);
    addTagged(".init_array", SHT_INIT_ARRAY, DT_INIT_ARRAY, valueOf(DT_INIT_ARRAYSZ));
    addTagged(".fini_array", SHT_FINI_ARRAY, DT_FINI_ARRAY, valueOf(DT_FINI_ARRAYSZ));
    addPltSlots();
  }

  void addPltSlots() {
    const uint64_t entrySize = elf_.wordSize * uint64_t{valueOf(DT_PLTREL) == DT_REL ? 2U : 3U};
    const uint64_t slots = valueOf(DT_PLTRELSZ) / entrySize;
    const bool riscV = elf_.machine == Machine::RiscV32 || elf_.machine == Machine::RiscV64;
    if (slots != 0) {
      addTagged(".got.plt", SHT_PROGBITS, DT_PLTGOT, (slots + (riscV ? 2 : 3)) * elf_.wordSize);
    }
  }

  bool inSegment(Address address, uint32_t flag) const {
    return std::ranges::any_of(elf_.segments, [&](const ElfSegment& segment) {
      return (segment.flags & flag) != 0 && address - segment.address < segment.bytes.size();
    });
  }

  // No header leads to the IRELATIVE relocations of a static C library, so they are known by their
  // shape: a slot in writable memory, that type with no symbol, and a resolver in code.
  void addIfuncRelocations() {
    const unsigned word = elf_.wordSize;
    const bool implicitAddend = elf_.machine == Machine::Arm || elf_.machine == Machine::I386;
    const uint64_t size = word * uint64_t{implicitAddend ? 2U : 3U};
    const uint32_t type = ifuncRelocationType(elf_.machine);
    for (const ElfSegment& segment : elf_.segments) {
      if (segment.type != PT_LOAD || (segment.flags & PF_W) != 0) continue;
      for (uint64_t at = 0; at + size <= segment.bytes.size(); at += word) {
        if (loadLittle(&segment.bytes[at + word], word) != type) continue;
        const Address slot = loadLittle(&segment.bytes[at], word);
        if (!inSegment(slot, PF_W) || bytesFrom(slot).size() < word) continue;
        const uint8_t* resolver =
            implicitAddend ? bytesFrom(slot).data() : &segment.bytes[at + size - word];
        if (!inSegment(loadLittle(resolver, word), PF_X)) continue;
        add(".rel.iplt", implicitAddend ? SHT_REL : SHT_RELA, segment.address + at, size);
        add(".igot.plt", SHT_PROGBITS, slot, word);
      }
    }
  }

  void addPiece(std::string_view name, const ElfSegment& segment, uint64_t begin, uint64_t end) {
    if (begin >= end) return;
    const bool stored = begin < segment.bytes.size();
    uint64_t flags = SHF_ALLOC;
    if ((segment.flags & PF_W) != 0) flags |= SHF_WRITE;
    if ((segment.flags & PF_X) != 0 && stored) flags |= SHF_EXECINSTR;
    sections_.push_back({name, stored ? SHT_PROGBITS : SHT_NOBITS, flags, segment.address + begin,
                         end - begin, 0, 0, 1,
                         stored ? segment.bytes.subspan(begin, end - begin) : MutableBytes()});
  }

  void addSegment(const ElfSegment& segment) {
    const uint64_t stored = segment.bytes.size();
    uint64_t protectedEnd = 0;
    const ElfSegment* relro = elf_.segmentOfType(PT_GNU_RELRO);
    if (relro != nullptr && relro->address == segment.address) {
      protectedEnd = std::min(stored, relro->size);
    }
    const bool writable = (segment.flags & PF_W) != 0;
    const char* name = (segment.flags & PF_X) != 0 ? ".text" : writable ? ".data" : ".rodata";
    addPiece(".data.rel.ro", segment, 0, protectedEnd);
    addPiece(name, segment, protectedEnd, stored);
    addPiece(".bss", segment, stored, segment.size);
  }

  const ElfFile& elf_;
  std::vector<ElfSection> sections_{1};
};

}  // namespace

std::vector<ElfSection> sectionsFromSegments(const ElfFile& elf) { return Finder(elf).run(); }

}  // namespace stackcheck
