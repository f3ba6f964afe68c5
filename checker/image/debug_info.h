// DWARF, read on demand. What is corrupt or missing in it gives no answer, never an error.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "checker/image/debug_types.h"
#include "checker/image/image.h"
#include "checker/model/source_map.h"

namespace stackcheck {

struct AddressRange {
  Address begin = 0;
  Address end = 0;
};

class LineMap : public SourceMap {
 public:
  // The code of one source line, in address order. `file` is a path or its last components.
  virtual std::vector<AddressRange> rangesOf(std::string_view /*file*/, uint32_t /*line*/) const {
    return {};
  }
};

// Neither returns null. The results outlive the image, and are not thread-safe.
std::shared_ptr<const LineMap> makeSourceMap(const Image& image);
std::shared_ptr<const DebugTypes> makeDebugTypes(const Image& image);

}  // namespace stackcheck
