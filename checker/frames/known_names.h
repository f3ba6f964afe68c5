// The few things that only a name can tell. Compilers know them by name too.
#pragma once

#include <string_view>

namespace stackcheck {

bool namesColdPart(std::string_view name);
bool returnsTwiceByName(std::string_view name);
// Asked only of functions that aren't in the input, and so are a cause already: it keeps the frames
// of their callers right.
bool neverReturnsByName(std::string_view name);

}  // namespace stackcheck
