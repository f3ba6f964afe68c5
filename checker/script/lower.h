#pragma once

#include <optional>

#include "checker/model/program.h"
#include "checker/script/script.h"

namespace stackcheck {

// The case as Go would build it, or nothing if the architecture skips it. Functions keep their
// order, and a function's address is its line. `limit` applies unless the case states its own.
std::optional<Program> lowerCase(const ScriptCase& scriptCase, const GoArchitecture& architecture,
                                 std::optional<Bytes> limit);

}  // namespace stackcheck
