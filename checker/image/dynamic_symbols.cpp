#include "checker/image/dynamic_symbols.h"

#include <algorithm>

namespace stackcheck {
namespace {

using VersionNames = std::unordered_map<uint16_t, std::string_view>;

std::string_view dynamicString(const ElfFile& elf, uint64_t offset) {
  const ElfSection* table = elf.sectionOfType(SHT_DYNSYM);
  return table == nullptr ? "" : elf.stringAt(elf.section(table->link), offset);
}

// Version tables are lists, in which each record gives the distance to the next, or 0.
template <class Visit>
void walkList(ByteReader list, Visit visit) {
  for (uint32_t next = visit(list); next != 0; next = visit(list)) list.take(next);
}

void addDefinedVersions(const ElfFile& elf, VersionNames& names) {
  const ElfSection* table = elf.sectionOfType(SHT_GNU_verdef);
  if (table == nullptr) return;
  walkList(elf.reader(table->bytes, "symbol versions"), [&](ByteReader in) {
    ByteReader name = in;
    in.take(2);
    const bool isFileName = (in.fixed(2) & VER_FLG_BASE) != 0;
    const uint16_t index = in.fixed(2);
    in.take(6);
    name.take(in.fixed(4));
    if (!isFileName) names[index] = elf.stringAt(elf.section(table->link), name.fixed(4));
    return in.fixed(4);
  });
}

void addNeededVersions(const ElfFile& elf, VersionNames& names) {
  const ElfSection* table = elf.sectionOfType(SHT_GNU_verneed);
  if (table == nullptr) return;
  walkList(elf.reader(table->bytes, "symbol versions"), [&](ByteReader in) {
    ByteReader versions = in;
    in.take(8);
    versions.take(in.fixed(4));
    walkList(versions, [&](ByteReader version) {
      version.take(6);
      const uint16_t index = version.fixed(2);
      const std::string_view name = elf.stringAt(elf.section(table->link), version.fixed(4));
      if (!names.emplace(index, name).second) version.fail();
      return version.fixed(4);
    });
    return in.fixed(4);
  });
}

bool bindsLocally(const LinkedFile& file, const ElfSymbol& symbol) {
  return symbol.binding == STB_LOCAL || symbol.visibility != STV_DEFAULT ||
         file.elf.dynamicValue(DT_SYMBOLIC) ||
         (file.elf.dynamicValue(DT_FLAGS).value_or(0) & DF_SYMBOLIC) != 0;
}

}  // namespace

LinkedFile::LinkedFile(ElfFile file)
    : elf(std::move(file)), dynamicSymbols(elf.symbols(SHT_DYNSYM)) {}

bool LinkedFile::isLibrary() const {
  if (elf.type != ET_DYN || (elf.dynamicValue(DT_FLAGS_1).value_or(0) & DF_1_PIE) != 0) {
    return false;
  }
  if (elf.dynamicValue(DT_SONAME)) return true;
  const bool standsAlone = elf.entry != 0 && !elf.dynamicValue(DT_NEEDED);
  return !standsAlone && elf.segmentOfType(PT_INTERP) == nullptr;
}

std::string_view LinkedFile::soname() const {
  if (const auto offset = elf.dynamicValue(DT_SONAME)) return dynamicString(elf, *offset);
  return std::string_view(elf.input.path).substr(elf.input.path.rfind('/') + 1);
}

std::vector<std::string_view> LinkedFile::needed() const {
  std::vector<std::string_view> names;
  for (const ElfDynamicEntry& entry : elf.dynamic) {
    if (entry.tag != DT_NEEDED) continue;
    const std::string_view name = dynamicString(elf, entry.value);
    names.push_back(name.substr(name.rfind('/') + 1));
  }
  return names;
}

std::vector<LinkedFile::Version> LinkedFile::versions() const {
  std::vector<Version> result(dynamicSymbols.size());
  const ElfSection* table = elf.sectionOfType(SHT_GNU_versym);
  if (table == nullptr) return result;
  VersionNames names;
  addDefinedVersions(elf, names);
  addNeededVersions(elf, names);
  ByteReader in = elf.reader(table->bytes, "symbol versions");
  for (Version& version : result) {
    const uint16_t index = in.fixed(2);
    version = {names[index & VERSYM_VERSION], (index & VERSYM_HIDDEN) != 0};
  }
  return result;
}

void sortInLoadOrder(std::vector<LinkedFile>& files) {
  std::ranges::stable_partition(files, [](const LinkedFile& file) { return !file.isLibrary(); });
  if (files.size() > 1 && !files[1].isLibrary()) {
    files[1].elf.fail("a second executable, after " + files[0].elf.input.path +
                      "; check one program at a time");
  }
  auto placed = files.begin();
  for (auto file = files.begin(); file != files.end(); ++file) {
    if (file == placed) ++placed;
    for (const std::string_view name : file->needed()) {
      const auto found = std::ranges::find(placed, files.end(), name, &LinkedFile::soname);
      if (found != files.end()) std::rotate(placed++, found, found + 1);
    }
  }
}

DynamicScope::DynamicScope(std::span<const LinkedFile> files)
    : files_(files), complete_(!files[0].isLibrary()) {
  for (const LinkedFile& file : files) {
    for (const std::string_view name : file.needed()) {
      complete_ &= std::ranges::find(files, name, &LinkedFile::soname) != files.end();
    }
  }
  if (files.size() == 1) return;
  for (const LinkedFile& file : files) {
    versions_.push_back(file.versions());
    for (size_t i = 0; i < file.dynamicSymbols.size(); ++i) {
      const ElfSymbol& symbol = file.dynamicSymbols[i];
      if (!symbol.defined() || symbol.binding == STB_LOCAL) continue;
      definitions_[symbol.name].push_back({&file, &symbol, versions_.back()[i]});
    }
  }
}

std::optional<DynamicScope::Definition> DynamicScope::find(const LinkedFile& file, uint32_t index,
                                                           bool forCopy) const {
  const ElfSymbol& symbol = file.dynamicSymbols[index];
  if (symbol.defined() && !forCopy && (files_.size() == 1 || bindsLocally(file, symbol))) {
    return Definition{&file, &symbol};
  }
  const auto candidates = definitions_.find(symbol.name);
  if (candidates == definitions_.end()) return std::nullopt;
  const std::string_view wanted = versions_[&file - files_.data()][index].name;
  for (const Definition& definition : candidates->second) {
    if (forCopy && definition.file == &file) continue;
    const LinkedFile::Version& version = definition.version;
    if (wanted.empty() || version.name.empty() ? !version.hidden : version.name == wanted) {
      return definition;
    }
  }
  return std::nullopt;
}

}  // namespace stackcheck
