#include "checker/image/sections.h"

#include <algorithm>
#include <map>

namespace stackcheck {
namespace {

bool isMetadata(const ElfSection& section) {
  switch (section.type) {
    case SHT_PROGBITS:
      return section.name == ".eh_frame" || section.name == ".eh_frame_hdr" ||
             section.name == ".sframe" || section.name == ".interp" ||
             section.name.starts_with(".gcc_except_table") ||
             section.name.starts_with(".ARM.extab");
    case SHT_NOBITS:
    case SHT_INIT_ARRAY:
    case SHT_FINI_ARRAY:
    case SHT_PREINIT_ARRAY:
      return false;
    default:
      // A linker script can merge code or data into a section that took its type from a table.
      return (section.flags & SHF_EXECINSTR) == 0 &&
             ((section.flags & SHF_WRITE) == 0 || section.type == SHT_DYNAMIC ||
              section.name == ".eh_frame");
  }
}

bool isLoaderTable(const ElfSection& section) {
  constexpr std::string_view kNames[] = {".got",   ".got.plt",    ".igot.plt",   ".ctors",
                                         ".dtors", ".init_array", ".fini_array", ".preinit_array"};
  return std::ranges::count(kNames, section.name) != 0;
}

bool isRelro(const ElfFile& elf, const ElfSection& section) {
  // The image of thread-local data lies in RELRO, but each thread may change its copy.
  if ((section.flags & SHF_TLS) != 0) return false;
  if (section.name == ".data.rel.ro") return true;
  const ElfSegment* relro = elf.segmentOfType(PT_GNU_RELRO);
  return relro != nullptr && section.address >= relro->address &&
         section.address + section.size <= relro->address + relro->size;
}

// A script that puts init arrays or a GOT among code and constants makes the whole section look
// writable. It isn't, when the program keeps its variables in a section of their own.
void protectCodeAndConstants(const ElfFile& elf, std::vector<Section>& sections) {
  const auto named = [](std::string_view name, std::string_view stem) {
    return name.substr(name.starts_with('.') ? 1 : 0) == stem;
  };
  const bool hasVariables = std::ranges::any_of(elf.sections, [&](const ElfSection& section) {
    return named(section.name, "data") || named(section.name, "datas");
  });
  if (!hasVariables || !elf.hasSectionTable) return;
  for (Section& section : sections) {
    if (section.bytes.empty()) continue;
    if (named(section.name, "text") || named(section.name, "rodata")) section.writable = false;
  }
}

Section slice(Section section, Address begin, Address end) {
  if (!section.bytes.empty()) {
    section.bytes = section.bytes.subspan(begin - section.address, end - begin);
  }
  section.address = begin;
  section.size = end - begin;
  return section;
}

// Which of two overlays is in memory depends on the run, so no analysis of either would hold.
void refuseOverlays(const ElfFile& elf, std::vector<Section> sections) {
  std::erase_if(sections,
                [](const Section& section) { return section.bytes.empty() || section.metadata; });
  std::ranges::stable_sort(sections, {}, &Section::address);
  for (size_t i = 1; i < sections.size(); ++i) {
    const Section& a = sections[i - 1];
    const Section& b = sections[i];
    if (!a.contains(b.address) || a.bytes.data() + (b.address - a.address) == b.bytes.data()) {
      continue;
    }
    elf.fail("sections " + std::string(a.name) + " and " + std::string(b.name) + " overlap at " +
             hex(b.address) + "; overlays are not supported");
  }
}

}  // namespace

Section describeSection(const ElfFile& elf, const ElfSection& section) {
  Section result{section.name, section.address, section.size, section.bytes};
  result.executable = (section.flags & SHF_EXECINSTR) != 0 && !section.bytes.empty();
  result.metadata = isMetadata(section);
  // Memory that the file doesn't fill, such as NOLOAD flash, holds who knows what.
  result.writable = (section.flags & SHF_WRITE) != 0 || section.type == SHT_NOBITS;
  if (isLoaderTable(section)) {
    result.writable = false;
  } else if (result.writable && !section.bytes.empty() && isRelro(elf, section)) {
    result.writable = false;
    result.setAtStartUp = !elf.dynamicValue(DT_NEEDED);
  }
  return result;
}

Module::Unloaded describeUnloaded(const ElfSection& section) {
  return {section.name, section.bytes, (section.flags & SHF_COMPRESSED) != 0};
}

std::vector<Section> loadedSections(const ElfFile& elf, Address bias) {
  const Address top = elf.wordSize == 4 ? Address{1} << 32 : ~Address{0};
  std::vector<Section> sections;
  for (const ElfSection& section : elf.sections) {
    if (!section.allocated() || section.size == 0 || section.type == SHT_NULL) continue;
    if ((section.flags & SHF_TLS) != 0 && section.type == SHT_NOBITS) continue;
    if (section.size > top - section.address || bias > top - section.address - section.size) {
      elf.fail("section " + std::string(section.name) + " doesn't fit in the address space");
    }
    sections.push_back(describeSection(elf, section));
    sections.back().address += bias;
  }
  refuseOverlays(elf, sections);
  protectCodeAndConstants(elf, sections);
  // U-Boot's .bss reuses the memory of its relocations, which must not make its variables look
  // constant. But a section that reserves a whole memory must not hide the code and data in it.
  std::ranges::stable_sort(sections, {}, [&](const Section& section) {
    return section.bytes.empty() ? 1 : section.metadata && elf.hasSectionTable ? 2 : 0;
  });
  return withoutOverlaps(sections);
}

std::vector<Section> withoutOverlaps(std::span<const Section> sections) {
  std::vector<Section> result;
  std::map<Address, Address> taken;  // end to begin
  for (const Section& section : sections) {
    const Address end = section.address + section.size;
    Address begin = section.address;
    Address free = begin;
    for (auto next = taken.upper_bound(begin); next != taken.end() && next->second < end;
         next = taken.erase(next)) {
      if (free < next->second) result.push_back(slice(section, free, next->second));
      begin = std::min(begin, next->second);
      free = next->first;
    }
    if (free < end) result.push_back(slice(section, free, end));
    if (begin < std::max(free, end)) taken[std::max(free, end)] = begin;
  }
  std::ranges::sort(result, {}, &Section::address);
  return result;
}

}  // namespace stackcheck
