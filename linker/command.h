// The command that `stackcheck link` runs: a compiler driver or a linker.
#pragma once

#include <string>
#include <vector>

namespace stackcheck {

struct LinkCommand {
  std::string output = "a.out";
  // It compiles, links partially or prints a version, so it need not leave a program.
  bool mayLeaveNoProgram = false;
};

// Reads response files too, so call it before the command runs.
LinkCommand readLinkCommand(const std::vector<std::string>& command);

// Returns its exit status, or 128 plus the signal that ended it. Throws InputError if it can't
// start.
int runCommand(const std::vector<std::string>& command);

}  // namespace stackcheck
