// The layouts are those of pcHeader, moduledata and _func in Go's runtime package.
#include "checker/platform/go/function_table.h"

#include <algorithm>

#include "checker/support/error.h"

namespace stackcheck::go {
namespace {

constexpr uint32_t kGo118Magic = 0xfffffff0;
constexpr uint32_t kGo120Magic = 0xfffffff1;
constexpr unsigned kMagicBytes = 6;  // with two of padding
// Words of moduledata. It begins with pointers to the header and to the names that follow it.
constexpr unsigned kLastAddressWord = 21;
constexpr unsigned kTextWord = 22;
constexpr uint64_t kLongestHeader = 128;

struct FunctionRecord {
  uint32_t entry, name, argumentBytes, deferReturn, stackDepths, files, lines, tableCount, unit;
};

// External linkers merge the table into other sections, and only moduledata says where text starts.
std::optional<Address> findModuleData(const Image& image) {
  const unsigned word = image.target.wordSize();
  for (const Section& section : image.sections) {
    if (!section.writable) continue;
    for (size_t at = 0; at + 2 * size_t{word} <= section.bytes.size(); at += word) {
      const Address header = loadLittle(&section.bytes[at], word);
      const Address names = loadLittle(&section.bytes[at + word], word);
      if (names <= header || names - header > kLongestHeader) continue;
      const uint64_t magic = image.read(header, kMagicBytes).value_or(0);
      if ((magic == kGo118Magic || magic == kGo120Magic) && image.read(header + 7, 1) == word) {
        return section.address + at;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<FunctionTable> FunctionTable::find(const Image& image) {
  if (image.kind == ImageKind::Objects || image.modules.size() != 1) return std::nullopt;
  const bool marked = image.sectionNamed(".go.buildinfo") || image.sectionNamed(".gopclntab");
  // A file with no section table has no such names.
  if (!marked && !image.symbols.empty() && image.sectionNamed(".text")) return std::nullopt;
  if (const auto moduleData = findModuleData(image)) return FunctionTable(image, *moduleData);
  if (!marked) return std::nullopt;
  throw InputError(image.modules[0].path,
                   "is a Go program whose function table is damaged, or from before Go 1.18, or "
                   "of a newer format than this stackcheck knows");
}

FunctionTable::FunctionTable(const Image& image, Address moduleData)
    : path_(image.modules[0].path) {
  const unsigned word = image.target.wordSize();
  const auto field = [&](uint64_t index) {
    return reader(image.bytesFrom(moduleData), index * word).fixed(word);
  };
  const ByteSpan table = image.bytesFrom(field(0));
  ByteReader header = reader(table, 0);
  header.take(kMagicBytes);
  instructionUnit_ = header.fixed(1);
  header.take(1);
  const uint64_t count = header.fixed(word);
  header.take(2 * uint64_t{word});
  const auto nextPart = [&] {
    ByteReader part = reader(table, header.fixed(word));
    return part.take(part.left());
  };
  for (ByteSpan* part : {&names_, &units_, &files_, &values_}) *part = nextPart();
  readEntries(nextPart(), count, field(kTextWord));
  if (entries_.empty() || entries_.back().end != field(kLastAddressWord)) {
    throw InputError(std::string(path_), "Go's function table doesn't match its code");
  }
}

ByteReader FunctionTable::reader(ByteSpan part, uint64_t offset) const {
  ByteReader result(part, 0, path_, "Go's function table");
  result.take(offset);
  return result;
}

void FunctionTable::readEntries(ByteSpan functions, uint64_t count, Address text) {
  ByteReader index = reader(functions, 0);
  if (count > index.left() / (2 * sizeof(uint32_t))) index.fail();
  entries_.reserve(count);
  Address address = text + index.fixed(4);
  while (entries_.size() < count) {
    const auto record = reader(functions, index.fixed(4)).record<FunctionRecord>();
    const Address end = text + index.fixed(4);
    if (end < address) index.fail();
    entries_.push_back({reader(names_, record.name).text(), address, end, record.stackDepths,
                        record.files, record.lines, record.unit});
    address = end;
  }
  // The linker's markers, such as go:textfipsstart, may hold no code.
  std::erase_if(entries_, [](const TableEntry& entry) { return entry.address == entry.end; });
}

const TableEntry* FunctionTable::entryAround(Address address) const {
  const auto found = std::ranges::upper_bound(entries_, address, {}, &TableEntry::end);
  return found != entries_.end() && found->address <= address ? &*found : nullptr;
}

// Pairs of varints: a zigzag change of the value, which starts at -1, and the length of its span.
void FunctionTable::readSpans(const TableEntry& entry, uint32_t offset,
                              std::vector<Span>& spans) const {
  spans.clear();
  if (offset == 0) return;
  ByteReader pairs = reader(values_, offset);
  Span span{entry.address, -1};
  for (uint32_t change = 0; (change = static_cast<uint32_t>(pairs.uleb())) != 0 || spans.empty();) {
    span.value += (change & 1) != 0 ? ~int64_t{change >> 1} : int64_t{change >> 1};
    const uint64_t length = static_cast<uint32_t>(pairs.uleb()) * instructionUnit_;
    if (length > entry.end - span.end || spans.size() > entry.end - entry.address) pairs.fail();
    span.end += length;
    spans.push_back(span);
  }
}

std::optional<int64_t> FunctionTable::valueAt(const TableEntry& entry, uint32_t offset,
                                              Address address) const {
  std::vector<Span> spans;
  readSpans(entry, offset, spans);
  const auto found = std::ranges::upper_bound(spans, address, {}, &Span::end);
  if (found == spans.end() || found->value < 0) return std::nullopt;
  return found->value;
}

SourceLocation FunctionTable::locate(Address address) const {
  const TableEntry* entry = entryAround(address);
  if (entry == nullptr) return {};
  const auto file = valueAt(*entry, entry->files, address);
  const auto line = valueAt(*entry, entry->lines, address);
  if (!file || !line) return {};
  const uint64_t name = reader(units_, (entry->unit + *file) * sizeof(uint32_t)).fixed(4);
  return {std::string(reader(files_, name).text()), static_cast<uint32_t>(*line)};
}

}  // namespace stackcheck::go
