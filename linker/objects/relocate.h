#pragma once

#include "linker/objects/symbol_values.h"

namespace stackcheck::objects {

// Applies every relocation, and adds the GOT and any veneers to the builder's sections. One that
// is unknown, or whose value doesn't fit, throws InputError unless it is in debug info.
void relocate(ImageBuilder& builder, const Resolution& resolution, const Layout& layout,
              SymbolValues& values);

}  // namespace stackcheck::objects
