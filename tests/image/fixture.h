#pragma once

#include <gmock/gmock.h>

#include <sstream>

#include "checker/analysis/load.h"
#include "checker/support/error.h"
#include "tests/support/workspace.h"

namespace stackcheck::test {

inline std::vector<std::string> wordsOf(const std::string& text) {
  std::istringstream in(text);
  return {std::istream_iterator<std::string>(in), {}};
}

class ImageTest : public testing::Test, public Workspace {
 protected:
  // Both are lists with spaces between.
  Image load(const std::string& files, const std::string& entries = "") const {
    std::vector<std::string> paths = wordsOf(files);
    for (std::string& name : paths) name = path(name);
    return loadImage(paths, wordsOf(entries));
  }

  std::string errorOf(const std::string& files) const {
    try {
      load(files);
    } catch (const InputError& error) {
      return error.what();
    }
    return "no error";
  }
};

// As sstrip leaves a file.
inline std::string withoutSectionTable(std::string elf) {
  const bool wide = elf[4] == 2;
  elf.replace(wide ? 0x28 : 0x20, 4, 4, '\0');
  return elf.replace(wide ? 0x3c : 0x30, 4, 4, '\0');
}

inline const Symbol& symbolOf(const Image& image, std::string_view name) {
  const Symbol* symbol = image.symbolNamed(name);
  if (symbol == nullptr) throw std::runtime_error("no symbol " + std::string(name));
  return *symbol;
}

inline Address addressOf(const Image& image, std::string_view name) {
  return symbolOf(image, name).address;
}

// The word that a variable starts with.
inline uint64_t wordOf(const Image& image, std::string_view name, unsigned index = 0) {
  const unsigned size = image.target.wordSize();
  return image.read(addressOf(image, name) + uint64_t{index} * size, size).value();
}

}  // namespace stackcheck::test
