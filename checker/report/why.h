#pragma once

#include "checker/report/formats.h"

namespace stackcheck {

// What would come of taking a function's whole frame off the stack.
struct Saving {
  FunctionId function = kNoFunction;
  Bytes drop = 0;
  // The worst chain afterwards.
  Chain next;
};

// Explains the subject's one stack, which is a function with nothing added.
void writeWhy(Output& out, const Subject& subject, const std::vector<Saving>& savings,
              Length length);

}  // namespace stackcheck
