// The processors that tests build for, and how.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "checker/image/target.h"

namespace stackcheck::test {

struct Core {
  std::string_view name;
  Machine machine;
  // Compiler commands, with the flags that pick the core.
  std::string gcc;
  std::string clang;
  bool cortexM = false;
};

std::span<const Core> allCores();
// Throws if there is none.
const Core& coreNamed(std::string_view name);

// The number in an environment variable, by which scripts/validate widens a sample.
unsigned setting(const char* variable, unsigned otherwise);

// Copies a file to the folder that STACKCHECK_KEEP names, if it is set.
void keep(const std::filesystem::path& file, const std::string& name);

}  // namespace stackcheck::test
