#pragma once

#include "checker/image/debug_info.h"

namespace stackcheck::test {

// Asks the debug info everything about each symbol, as an analysis would about a few. Returns the
// number of symbols that have a line.
inline size_t readDebugInfo(const Image& image) {
  const auto lines = makeSourceMap(image);
  const auto types = makeDebugTypes(image);
  const auto explore = [&](TypeId type) {
    for (const Bytes offset : {0, 8, 20}) {
      types->signatures(types->scalarAt(type, offset));
      types->signatures(types->scalarAt(types->pointee(type), offset));
    }
  };
  size_t located = 0;
  for (const Symbol& symbol : image.symbols) {
    located += lines->locate(symbol.address) ? 1 : 0;
    lines->inlinedAt(symbol.address + symbol.size / 2);
    lines->locals(symbol.address);
    explore(types->globalAt(symbol.address).type);
    explore(types->returnType(symbol.address));
    for (const VariableLocation& variable : types->variables(symbol.address))
      explore(variable.type);
  }
  lines->rangesOf("a.c", 10);
  return located;
}

}  // namespace stackcheck::test
