// The pclntab of a program built by Go 1.18 or later. The runtime needs it, so stripping keeps it.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "checker/image/bytes.h"
#include "checker/model/source_map.h"

namespace stackcheck::go {

// A value that holds from the end of the span before, or from the function's start, up to `end`.
struct Span {
  Address end = 0;
  int64_t value = 0;
};

struct TableEntry {
  std::string_view name;
  Address address = 0;
  Address end = 0;
  // Offsets into the value tables, or 0 for none.
  uint32_t stackDepths = 0;
  uint32_t files = 0;
  uint32_t lines = 0;
  uint32_t unit = 0;
};

// Methods throw InputError where the table is damaged. It refers to the image's bytes.
class FunctionTable {
 public:
  // Nothing, if this is no Go program.
  static std::optional<FunctionTable> find(const Image& image);

  // Sorted by address.
  const std::vector<TableEntry>& entries() const { return entries_; }
  const TableEntry* entryAround(Address address) const;
  void readSpans(const TableEntry& entry, uint32_t offset, std::vector<Span>& spans) const;
  SourceLocation locate(Address address) const;

 private:
  FunctionTable(const Image& image, Address moduleData);
  ByteReader reader(ByteSpan part, uint64_t offset) const;
  void readEntries(ByteSpan functions, uint64_t count, Address text);
  std::optional<int64_t> valueAt(const TableEntry& entry, uint32_t offset, Address address) const;

  std::string_view path_;
  uint64_t instructionUnit_ = 1;
  ByteSpan names_;
  ByteSpan units_;
  ByteSpan files_;
  ByteSpan values_;
  std::vector<TableEntry> entries_;
};

}  // namespace stackcheck::go
