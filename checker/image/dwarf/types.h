// Plain questions about one type's entry. An invalid entry stands for void, or for the unknown.
#pragma once

#include "checker/image/dwarf/units.h"

namespace stackcheck::dwarf {

// What a variable, member, function, pointer or array is of, as it was written.
Die declaredType(Die die);
// The same with typedefs and qualifiers removed.
Die typeOf(Die die);
bool isPointer(Die type);
bool isRecord(Die type);
// 0 where it isn't known.
Bytes sizeOf(Die type);
// Roughly as C spells it: "const char *[4]".
std::string typeName(Die type);
std::string_view nameOf(Die die);
// With its namespaces and classes.
std::string qualifiedName(Die die);

}  // namespace stackcheck::dwarf
