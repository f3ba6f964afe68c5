// Weak, and last in the archive, so that the real definition wins once it exists.
#include "checker/cli/commands.h"
#include "checker/support/error.h"

namespace stackcheck {
[[gnu::weak]] int runScript(const ScriptOptions&) { throw InputError("not built yet"); }
}  // namespace stackcheck
