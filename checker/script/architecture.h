// How Go's assembler and linker lay out frames on each architecture.
#pragma once

#include <span>
#include <string_view>

#include "checker/model/units.h"

namespace stackcheck {

struct GoArchitecture {
  std::string_view name;
  Bytes wordSize = 0;
  // What a frame holds beyond its declared size: the link register or frame pointer, and so on.
  Bytes frameExtra = 0;
  Bytes frameAlignment = 1;
  Bytes callPush = 0;
  // The part of the limit that no chain may use.
  Bytes reserved = 0;
  // Small leaves are nosplit whether or not they say so.
  bool smallLeavesSkipCheck = false;

  Bytes frame(Bytes declared, bool leaf) const;
  bool skipsCheck(Bytes frame, bool leaf) const;
};

std::span<const GoArchitecture> goArchitectures();
// Null for an unknown name.
const GoArchitecture* findGoArchitecture(std::string_view name);
// The error message for such a name.
std::string unknownArchitecture(std::string_view name);

}  // namespace stackcheck
