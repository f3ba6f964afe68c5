// Runs a linked program in the emulator, and holds stackcheck's report against what happened.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "checker/model/units.h"
#include "tests/machine/cores.h"
#include "tests/support/report.h"

namespace stackcheck::test {

struct Trace {
  // How far below the entry's first stack pointer the stack pointer or a store ever went.
  Bytes depth = 0;
  // Each instruction that went to the start of a function symbol, with that start.
  std::set<std::pair<Address, Address>> entries;
};

// Calls `entry` with all arguments 0, on a stack aligned as the ABI demands. Throws unless it
// returns.
Trace runProgram(const Core& core, const std::filesystem::path& file, std::string_view entry);

// One line for each function that an indirect call reached, but that the report leaves out of a
// set that it calls complete.
std::vector<std::string> missedTargets(const JsonReport& report, const Trace& trace);

}  // namespace stackcheck::test
