#pragma once

#include <string>
#include <vector>

#include "checker/model/units.h"

namespace stackcheck {

struct SourceLocation {
  std::string file;  // the whole path, as the debug info gives it
  uint32_t line = 0;
  std::string function;

  explicit operator bool() const { return line != 0; }
};

struct LocalVariable {
  std::string name;
  std::string type;
  Bytes size = 0;
};

// Answers on demand, so that debug info is read only for what a report shows. This base class is
// the map of an input with no debug info.
class SourceMap {
 public:
  virtual ~SourceMap() = default;
  // The line of an instruction. `function` is left empty.
  virtual SourceLocation locate(Address) const { return {}; }
  // That line, then the call of each inlined function around it, innermost first.
  virtual std::vector<SourceLocation> inlinedAt(Address) const { return {}; }
  // The variables in the frame of the function that starts there, largest first.
  virtual std::vector<LocalVariable> locals(Address) const { return {}; }
};

}  // namespace stackcheck
