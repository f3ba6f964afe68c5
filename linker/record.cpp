// The note holds lines of text: "version 1", "hash HEX", then "BOUND LIMIT NAME" for each stack,
// with "-" for no limit.
#include "linker/record.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Endian.h>

#include "checker/support/text.h"
#include "linker/linked_file.h"

namespace stackcheck {
namespace {

using llvm::StringRef;

constexpr unsigned kVersion = 1;
constexpr llvm::StringLiteral kOwner = llvm::StringLiteral::withInnerNUL("stackcheck\0");
constexpr uint32_t kNoteType = 0x544c5352;  // "RSLT"
constexpr size_t kNoteAlignment = 4;
constexpr size_t kStacksShown = 6;

std::string noteOf(StringRef content) {
  std::string note;
  for (const size_t word : {kOwner.size(), content.size(), size_t{kNoteType}}) {
    note.resize(note.size() + sizeof(uint32_t));
    llvm::support::endian::write32le(&note[note.size() - sizeof(uint32_t)], word);
  }
  for (const StringRef part : {StringRef(kOwner), content}) {
    note += part;
    note.resize(llvm::alignTo(note.size(), kNoteAlignment));
  }
  return note;
}

// The inverse of noteOf, for any bytes.
StringRef contentOf(StringRef note) {
  const size_t headerSize = noteOf("").size();
  if (note.size() < headerSize) return "";
  return note.substr(headerSize, llvm::support::endian::read32le(note.data() + sizeof(uint32_t)));
}

// "main 616 of 2048 bytes"
std::optional<std::string> describeStack(StringRef line) {
  const auto [bound, rest] = line.split(' ');
  const auto [limit, name] = rest.split(' ');
  if (!parseSize(bound) || (limit != "-" && !parseSize(limit))) return std::nullopt;
  return printable(name) + " " + bound.str() + (limit == "-" ? "" : " of " + limit.str()) +
         " bytes";
}

}  // namespace

void addRecord(const std::string& path, const Program& program, const Result& result) {
  // The fullest stacks come first, since a report shows only a few.
  std::vector<std::pair<Bytes, std::string>> lines;
  for (const auto& [stack, judged] : llvm::zip(program.stacks, result.stacks)) {
    lines.emplace_back(stack.limit.value_or(kMostBytes) - judged.known,
                       std::to_string(judged.known) + " " +
                           (stack.limit ? std::to_string(*stack.limit) : "-") + " " +
                           printable(stack.name) + "\n");
  }
  llvm::sort(lines);
  std::string content =
      "version " + std::to_string(kVersion) + "\nhash " + hashLoadableBytes(path) + "\n";
  for (const auto& [room, line] : lines) content += line;
  appendNoteSection(path, kRecordSection, noteOf(content));
}

std::string describeRecord(const std::string& path, std::span<const uint8_t> section) {
  const char* damaged = "The record from the link is damaged.";
  StringRef rest = contentOf(llvm::toStringRef(llvm::ArrayRef(section.data(), section.size())));
  unsigned version = 0;
  if (!rest.consume_front("version ") || rest.consumeInteger(10, version)) return damaged;
  if (version != kVersion) {
    return "The record from the link has version " + std::to_string(version) +
           ", which this stackcheck can't read.";
  }
  if (!rest.consume_front("\nhash ")) return damaged;
  const auto [hash, lines] = rest.rtrim('\n').split('\n');

  std::vector<std::string> stacks;
  for (const StringRef line : llvm::split(lines, '\n')) {
    const std::optional<std::string> stack = describeStack(line);
    if (!stack) return damaged;
    stacks.push_back(*stack);
  }
  if (stacks.size() > kStacksShown) {
    stacks[kStacksShown] = "and " + std::to_string(stacks.size() - kStacksShown) + " more";
    stacks.resize(kStacksShown + 1);
  }
  return (hash == hashLoadableBytes(path) ? "Recorded at the link, and unchanged since: "
                                          : "The image has changed since the link recorded: ") +
         llvm::join(stacks, ", ") + ".";
}

}  // namespace stackcheck
