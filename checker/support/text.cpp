#include "checker/support/text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Unicode.h>

#include "checker/support/error.h"

namespace stackcheck {

std::string_view withoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string readTextFile(const std::string& path) {
  const auto file = llvm::MemoryBuffer::getFile(path);
  if (!file) throw InputError(path, file.getError().message());
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::StringRef(withoutByteOrderMark((*file)->getBuffer())).split(lines, "\r\n");
  return llvm::join(lines, "\n");
}

std::optional<Bytes> parseSize(std::string_view text) {
  llvm::StringRef rest = llvm::StringRef(text).trim();
  const unsigned radix = rest.consume_front_insensitive("0x") ? 16 : 10;
  uint64_t count = 0;
  if (rest.consumeInteger(radix, count)) return std::nullopt;
  const Bytes unit = llvm::StringSwitch<Bytes>(rest.ltrim())
                         .Cases({"", "B"}, 1)
                         .CasesLower({"k", "kib", "kb"}, 1 << 10)
                         .CasesLower({"m", "mib", "mb"}, 1 << 20)
                         .CasesLower({"g", "gib", "gb"}, 1 << 30)
                         .Default(0);
  if (unit == 0 || count >= static_cast<uint64_t>(kMostBytes / unit)) return std::nullopt;
  return static_cast<Bytes>(count) * unit;
}

std::string notASize(std::string_view text) {
  return "'" + std::string(text) + "' is not a size such as 2048, 0x800, 2K or 8M";
}

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  const auto* at = reinterpret_cast<const llvm::UTF8*>(text.data());
  const auto* const end = at + text.size();
  while (at != end) {
    const llvm::UTF8* next = at;
    llvm::UTF32 code = 0;
    if (llvm::isPrint(static_cast<char>(*at))) {
      result += static_cast<char>(*at++);
    } else if (llvm::convertUTF8Sequence(&next, end, &code, llvm::strictConversion) ==
                   llvm::conversionOK &&
               llvm::sys::unicode::isPrintable(static_cast<int>(code))) {
      result.append(at, next);
      at = next;
    } else {
      result += "\\x" + llvm::utohexstr(*at++, /*LowerCase=*/true, /*Width=*/2);
    }
  }
  return result;
}

std::string shortened(std::string_view original, size_t width) {
  std::string text = printable(original);
  if (text.size() <= width) return text;
  const auto continues = [&](size_t at) { return at < text.size() && (text[at] & 0xc0) == 0x80; };
  const size_t kept = std::max<size_t>(width, 3) - 3;
  size_t head = kept / 3;
  size_t tail = text.size() - (kept - head);
  while (continues(head)) --head;
  while (continues(tail)) ++tail;
  return text.substr(0, head) + "..." + text.substr(tail);
}

std::string counted(int64_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::string_view baseName(std::string_view path) {
  // Debug info may come from a build on Windows.
  return path.substr(path.find_last_of("/\\") + 1);
}

}  // namespace stackcheck
