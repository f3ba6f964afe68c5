#include "checker/image/segment_sections.h"

#include <algorithm>

#include "checker/image/eh_pointer.h"

namespace stackcheck {
namespace {

class Finder {
 public:
  explicit Finder(const ElfFile& elf) : elf_(elf) {}

  std::vector<ElfSection> run() {
    addDynamicTables();
    addUnwindTables();
    for (const ElfSegment& segment : elf_.segments) {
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

  // The header's search table names every FDE, so the last of them ends .eh_frame.
  void addEhFrame(const ElfSegment& header) {
    add(".eh_frame_hdr", SHT_PROGBITS, header.address, header.size);
    ByteReader in = elf_.reader(header.bytes, ".eh_frame_hdr", header.address);
    const ByteSpan encodings = in.take(4);
    const Address start = readEhPointer(in, encodings[1], elf_.wordSize);
    Address last = start;
    for (uint64_t count = readEhPointer(in, encodings[2], elf_.wordSize); count != 0; --count) {
      in.take(4);
      last = std::max(last, header.address + signExtend(in.fixed(4), 32));
    }
    add(".eh_frame", SHT_PROGBITS, start, last + 4 + readerAt(last).fixed(4) - start);
  }

  void addUnwindTables() {
    const ElfSegment* header = elf_.segmentOfType(PT_GNU_EH_FRAME);
    if (header != nullptr && header->size != 0) addEhFrame(*header);
    const ElfSegment* index = elf_.segmentOfType(PT_ARM_EXIDX);
    if (index != nullptr && elf_.machine == Machine::Arm) {
      add(".ARM.exidx", SHT_ARM_EXIDX, index->address, index->size);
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
