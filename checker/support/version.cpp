#include "checker/support/version.h"

namespace stackcheck {

std::string_view version() { return STACKCHECK_VERSION; }

}  // namespace stackcheck
