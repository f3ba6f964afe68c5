#include "checker/model/units.h"

#include <array>
#include <charconv>

namespace stackcheck {

std::string hex(Address address) {
  std::array<char, 18> text{'0', 'x'};
  return {text.data(), std::to_chars(&text[2], text.data() + text.size(), address, 16).ptr};
}

}  // namespace stackcheck
