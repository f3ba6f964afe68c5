#include "checker/report/page.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Unicode.h>

#include <algorithm>
#include <array>

namespace stackcheck {
namespace {

constexpr size_t kScreenColumns = 100;
constexpr size_t kGutter = 2;

size_t widthOf(std::string_view text) {
  return std::max(llvm::sys::unicode::columnWidthUTF8(text), 0);
}

}  // namespace

void Page::append(std::string_view text, Colour colour) {
  constexpr std::array kCodes = {"", "\x1b[1m", "\x1b[2m", "\x1b[1;31m", "\x1b[32m", "\x1b[1;33m"};
  const bool painted = coloured_ && colour != Colour::None;
  if (painted) text_ += kCodes[static_cast<size_t>(colour)];
  text_ += text;
  if (painted) text_ += "\x1b[0m";
  column_ += widthOf(text);
}

void Page::endLine() {
  text_ += '\n';
  height_ += std::max<size_t>(1, (column_ + kScreenColumns - 1) / kScreenColumns);
  column_ = 0;
}

void Page::line(std::string_view text, Colour colour) {
  append(text, colour);
  endLine();
}

void Page::gap() {
  if (!text_.empty() && !text_.ends_with("\n\n")) endLine();
}

void Page::table(const std::vector<Row>& rows, std::string_view alignment, size_t indent,
                 const std::vector<std::vector<std::string>>& below) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], widthOf(row[i].text));
  }
  for (size_t index = 0; index < rows.size(); ++index) {
    size_t start = indent;
    for (size_t i = 0; i < rows[index].size(); ++i) {
      const Cell& cell = rows[index][i];
      if (!cell.text.empty()) {
        const size_t at = alignment[i] == 'r' ? start + widths[i] - widthOf(cell.text) : start;
        append(std::string(at - column_, ' '), Colour::None);
        append(cell.text, cell.colour);
      }
      if (widths[i] != 0) start += widths[i] + kGutter;
    }
    endLine();
    if (index >= below.size()) continue;
    for (const std::string& detail : below[index]) {
      line(std::string(indent + widths[0] + 2 * kGutter, ' ') + detail);
    }
  }
}

}  // namespace stackcheck
