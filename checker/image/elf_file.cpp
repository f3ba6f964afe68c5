#include "checker/image/elf_file.h"

#include <llvm/Object/ELF.h>

#include <algorithm>

#include "checker/image/segment_sections.h"
#include "checker/support/error.h"

namespace stackcheck {
namespace {

constexpr const char* kSupported =
    " is not supported; the machines are Arm, AArch64, RISC-V, i386 and x86-64";

std::string machineName(uint16_t machine) {
  const llvm::StringRef name = convertEMachineToArchName(machine);
  return name == "None" ? "machine type " + std::to_string(machine) : "machine " + name.upper();
}

Machine identifyMachine(const ElfFile& elf, uint16_t machine) {
  const bool wide = elf.wordSize == 8;
  const auto only = [&](bool fits, Machine result) {
    if (!fits)
      elf.fail((wide ? "64-bit ELF for " : "32-bit ELF for ") + machineName(machine) +
               " is not supported");
    return result;
  };
  switch (machine) {
    case EM_ARM:
      return only(!wide, Machine::Arm);
    case EM_AARCH64:
      return only(wide, Machine::AArch64);
    case EM_386:
      return only(!wide, Machine::I386);
    case EM_X86_64:
      return only(wide, Machine::X86_64);
    case EM_RISCV:
      return wide ? Machine::RiscV64 : Machine::RiscV32;
    default:
      elf.fail(machineName(machine) + kSupported);
  }
}

template <class T>
T orFail(const ElfFile& elf, llvm::Expected<T> value) {
  if (!value) elf.fail("corrupt or cut ELF file: " + llvm::toString(value.takeError()));
  return std::move(*value);
}

MutableBytes contents(const ElfFile& elf, uint64_t offset, uint64_t size) {
  if (size == 0) return {};
  if (offset > elf.input.bytes.size() || size > elf.input.bytes.size() - offset) {
    elf.fail("corrupt or cut ELF file: its contents reach past its end");
  }
  return elf.input.bytes.subspan(offset, size);
}

template <class Layout>
void readSections(ElfFile& elf, const llvm::object::ELFFile<Layout>& file) {
  const auto headers = orFail(elf, file.sections());
  if (headers.empty()) return;
  const llvm::StringRef names = orFail(elf, file.getSectionStringTable(headers));
  elf.sections.reserve(headers.size());
  for (const auto& header : headers) {
    const bool empty = header.sh_type == SHT_NOBITS || header.sh_type == SHT_NULL;
    elf.sections.push_back({orFail(elf, file.getSectionName(header, names)), header.sh_type,
                            header.sh_flags, header.sh_addr, header.sh_size, header.sh_link,
                            header.sh_info, header.sh_addralign,
                            contents(elf, header.sh_offset, empty ? 0 : uint64_t{header.sh_size})});
  }
}

template <class Layout>
void readHeaders(ElfFile& elf) {
  const auto file = orFail(elf, llvm::object::ELFFile<Layout>::create(asText(elf.input.bytes)));
  elf.type = file.getHeader().e_type;
  elf.flags = file.getHeader().e_flags;
  elf.entry = file.getHeader().e_entry;
  readSections(elf, file);
  for (const auto& header : orFail(elf, file.program_headers())) {
    // Stripping can leave stale headers for what it removed, so only these must be whole.
    const bool needed = header.p_type == PT_DYNAMIC || elf.sections.empty();
    elf.segments.push_back(
        {header.p_type, header.p_flags, header.p_vaddr, header.p_memsz,
         contents(elf, header.p_offset, needed ? uint64_t{header.p_filesz} : 0)});
  }
}

void readDynamic(ElfFile& elf) {
  const ElfSegment* segment = elf.segmentOfType(PT_DYNAMIC);
  if (segment == nullptr) return;
  for (ByteReader in = elf.reader(segment->bytes, "dynamic section"); in.left() != 0;) {
    const auto tag = static_cast<int64_t>(in.fixed(elf.wordSize));
    if (tag == DT_NULL) break;
    elf.dynamic.push_back({tag, in.fixed(elf.wordSize)});
  }
}

template <class Record>
std::vector<ElfSymbol> readSymbols(const ElfFile& elf, const ElfSection& table) {
  const ElfSection& names = elf.section(table.link);
  const ElfSection* extended = elf.sectionOfType(SHT_SYMTAB_SHNDX);
  std::vector<ElfSymbol> symbols;
  symbols.reserve(table.bytes.size() / sizeof(Record));
  for (ByteReader in = elf.reader(table.bytes, "symbol table"); in.left() != 0;) {
    const auto record = in.record<Record>();
    ElfSymbol symbol{elf.stringAt(names, record.st_name),
                     record.st_value,
                     record.st_size,
                     record.st_shndx,
                     record.getType(),
                     record.getBinding(),
                     static_cast<uint8_t>(record.st_other & 3)};
    if (record.st_shndx == SHN_XINDEX && extended != nullptr) {
      ByteReader numbers = elf.reader(extended->bytes, "symbol table");
      numbers.take(symbols.size() * 4);
      symbol.section = numbers.fixed(4);
    } else if (record.st_shndx >= SHN_LORESERVE) {
      symbol.section = record.st_shndx == SHN_ABS ? ElfSymbol::kAbsolute : ElfSymbol::kCommon;
    }
    if (symbol.inSection() && symbol.section >= elf.sections.size()) {
      // The loader only asks whether a dynamic symbol is defined.
      if (table.type != SHT_DYNSYM) in.fail();
      symbol.section = &table - elf.sections.data();
    }
    symbols.push_back(symbol);
  }
  return symbols;
}

}  // namespace

ElfFile::ElfFile(InputFile file) : input(std::move(file)) {
  if (!input.isElf()) refuseInput(input);
  if (input.bytes.size() < sizeof(Elf32_Ehdr)) fail("corrupt or cut ELF file: no whole header");
  elfMachine_ = loadLittle(&input.bytes[offsetof(Elf32_Ehdr, e_machine)], 2);
  if (input.bytes[EI_DATA] == ELFDATA2MSB) {
    fail("big-endian " + machineName(llvm::byteswap(elfMachine_)) + " is not supported");
  }
  const uint8_t elfClass = input.bytes[EI_CLASS];
  if (input.bytes[EI_DATA] != ELFDATA2LSB || (elfClass != ELFCLASS32 && elfClass != ELFCLASS64)) {
    fail("corrupt ELF header");
  }
  wordSize = elfClass == ELFCLASS64 ? 8 : 4;
  machine = identifyMachine(*this, elfMachine_);
  if (wordSize == 8) {
    readHeaders<llvm::object::ELF64LE>(*this);
  } else {
    readHeaders<llvm::object::ELF32LE>(*this);
  }
  if (type == ET_CORE) fail("a core dump, not a program");
  if (type != ET_REL && type != ET_EXEC && type != ET_DYN) fail("unknown kind of ELF file");
  readDynamic(*this);
  hasSectionTable = !sections.empty();
  if (!hasSectionTable) sections = sectionsFromSegments(*this);
}

const ElfSection& ElfFile::section(uint32_t index) const {
  if (index >= sections.size()) fail("corrupt ELF file: no section " + std::to_string(index));
  return sections[index];
}

const ElfSection* ElfFile::sectionOfType(uint32_t sectionType) const {
  const auto found = std::ranges::find(sections, sectionType, &ElfSection::type);
  return found == sections.end() ? nullptr : &*found;
}

const ElfSegment* ElfFile::segmentOfType(uint32_t segmentType) const {
  const auto found = std::ranges::find(segments, segmentType, &ElfSegment::type);
  return found == segments.end() ? nullptr : &*found;
}

std::optional<uint64_t> ElfFile::dynamicValue(int64_t tag) const {
  const auto found = std::ranges::find(dynamic, tag, &ElfDynamicEntry::tag);
  return found == dynamic.end() ? std::nullopt : std::optional(found->value);
}

std::string_view ElfFile::stringAt(const ElfSection& table, uint64_t offset) const {
  if (offset == 0) return {};
  ByteReader in = reader(table.bytes, "string table");
  in.take(offset);
  return in.text();
}

std::vector<ElfSymbol> ElfFile::symbols(uint32_t tableType) const {
  const ElfSection* table = sectionOfType(tableType);
  if (table == nullptr) return {};
  return wordSize == 8 ? readSymbols<Elf64_Sym>(*this, *table)
                       : readSymbols<Elf32_Sym>(*this, *table);
}

void ElfFile::forEachRelocation(const ElfSection& table,
                                const std::function<void(const ElfRelocation&)>& visit) const {
  ByteReader in = reader(table.bytes, "relocation table");
  if (table.type == SHT_RELR) {
    const uint32_t relative = llvm::object::getELFRelativeRelocationType(elfMachine_);
    for (Address next = 0; in.left() != 0;) {
      const uint64_t word = in.fixed(wordSize);
      const bool isBitmap = (word & 1) != 0;
      if (!isBitmap) next = word;
      for (uint64_t bits = isBitmap ? word >> 1 : 1; bits != 0; bits &= bits - 1) {
        visit({next + uint64_t{wordSize} * std::countr_zero(bits), relative});
      }
      next += isBitmap ? (wordSize * 8 - 1) * wordSize : wordSize;
    }
    return;
  }
  const unsigned typeBits = wordSize == 8 ? 32 : 8;
  while (in.left() != 0) {
    ElfRelocation relocation{in.fixed(wordSize)};
    const uint64_t info = in.fixed(wordSize);
    relocation.type = info & ((uint64_t{1} << typeBits) - 1);
    relocation.symbol = info >> typeBits;
    if (table.type == SHT_RELA) relocation.addend = signExtend(in.fixed(wordSize), wordSize * 8);
    visit(relocation);
  }
}

std::string ElfFile::relocationName(uint32_t relocationType) const {
  const llvm::StringRef name = llvm::object::getELFRelocationTypeName(elfMachine_, relocationType);
  return name == "Unknown" ? "type " + std::to_string(relocationType) : name.str();
}

void ElfFile::fail(const std::string& cause) const { throw InputError(input.path, cause); }

}  // namespace stackcheck
