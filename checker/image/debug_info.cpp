#include "checker/image/debug_info.h"

namespace stackcheck {

std::shared_ptr<const LineMap> makeSourceMap(const Image&) { return std::make_shared<LineMap>(); }

std::shared_ptr<const DebugTypes> makeDebugTypes(const Image&) {
  return std::make_shared<DebugTypes>();
}

}  // namespace stackcheck
