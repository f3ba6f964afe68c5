// Random C programs in which one call of start() takes every call path, so that the depth of one
// run is the true worst case.
#pragma once

#include <string>

namespace stackcheck::test {

struct GeneratedProgram {
  std::string source;
  // It has over-aligned variables, whose padding depends on where the stack starts.
  bool realigns = false;
};

// The same seed gives the same program everywhere. Each function is named f and a number, perhaps
// with a suffix. testdata/machine/programs has the header and the routines that it needs.
GeneratedProgram generateProgram(unsigned seed, bool withPointers);

}  // namespace stackcheck::test
