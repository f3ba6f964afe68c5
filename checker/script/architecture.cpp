#include "checker/script/architecture.h"

#include <algorithm>
#include <array>

namespace stackcheck {
namespace {

constexpr Bytes kSmallFrame = 128;

// clang-format off
constexpr std::array<GoArchitecture, 13> kArchitectures = {{
    // name     word extra align push reserved small leaves
    {"386",      4,   0,    1,    4,   4,      false},
    {"amd64",    8,   8,    1,    8,   8,      true},
    {"arm",      4,   4,    1,    0,   0,      false},
    {"arm64",    8,  16,   16,    0,   8,      true},
    {"loong64",  8,   8,    1,    0,   0,      true},
    {"mips",     4,   4,    1,    0,   0,      false},
    {"mipsle",   4,   4,    1,    0,   0,      false},
    {"mips64",   8,   8,    1,    0,   0,      false},
    {"mips64le", 8,   8,    1,    0,   0,      false},
    {"ppc64",    8,  32,    1,    0,   0,      true},
    {"ppc64le",  8,  32,    1,    0,   0,      true},
    {"riscv64",  8,   8,    1,    0,   0,      false},
    {"s390x",    8,   8,    1,    0,   0,      true},
}};
// clang-format on

}  // namespace

Bytes GoArchitecture::frame(Bytes declared, bool leaf) const {
  if (leaf && declared == 0) return 0;
  return addBytes(declared, frameExtra + frameAlignment - 1) / frameAlignment * frameAlignment;
}

bool GoArchitecture::skipsCheck(Bytes frame, bool leaf) const {
  return smallLeavesSkipCheck && leaf && frame < kSmallFrame;
}

std::span<const GoArchitecture> goArchitectures() { return kArchitectures; }

const GoArchitecture* findGoArchitecture(std::string_view name) {
  const auto* found = std::ranges::find(kArchitectures, name, &GoArchitecture::name);
  return found == kArchitectures.end() ? nullptr : found;
}

std::string unknownArchitecture(std::string_view name) {
  std::string message = "unknown architecture '" + std::string(name) + "'; Go's are";
  for (const GoArchitecture& architecture : kArchitectures) {
    message.append(" ").append(architecture.name);
  }
  return message;
}

}  // namespace stackcheck
