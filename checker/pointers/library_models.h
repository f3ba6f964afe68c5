// Functions whose effect on pointers is stated at each call. Following their code instead would mix
// up everything that the program ever copies or allocates.
#pragma once

#include "checker/model/program.h"

namespace stackcheck {

struct LibraryModel {
  enum Kind : uint8_t {
    None,
    Allocates,
    Reallocates,  // `argument` is the old block
    Copies,       // to argument 0, from argument 1, as many bytes as argument 2 says
    ReturnsFirst,
    Inert,
    Unwinds,  // part of the unwinder, which reads every register and frame only to put it back
  };
  Kind kind = None;
  unsigned argument = 0;
};

LibraryModel libraryModelOf(const Function& function);

}  // namespace stackcheck
