// Lines of text for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stackcheck {

enum class Colour : uint8_t { None, Bold, Dim, Red, Green, Yellow };

struct Cell {
  std::string text;
  Colour colour = Colour::None;
};

using Row = std::vector<Cell>;

class Page {
 public:
  explicit Page(bool coloured) : coloured_(coloured) {}

  void line(std::string_view text, Colour colour = Colour::None);
  // An empty line, unless the page is empty or ends in one.
  void gap();
  // Aligns each column as its letter in `alignment` says, 'l' or 'r'. Empty columns are left out.
  // `below[i]`, if there is one, holds lines that follow row i, starting under its second column.
  void table(const std::vector<Row>& rows, std::string_view alignment, size_t indent = 0,
             const std::vector<std::vector<std::string>>& below = {});

  const std::string& text() const { return text_; }
  // How many rows a terminal needs, as it wraps long lines.
  size_t height() const { return height_; }

 private:
  void append(std::string_view text, Colour colour);
  void endLine();

  bool coloured_;
  std::string text_;
  size_t column_ = 0;
  size_t height_ = 0;
};

}  // namespace stackcheck
