// A Cortex-M vector table: the first stack pointer, then a code pointer for each exception.
#pragma once

#include <optional>
#include <vector>

#include "checker/image/image.h"

namespace stackcheck {

enum ExceptionNumber : unsigned {
  kReset = 1,
  kNmi = 2,
  kHardFault = 3,
  kSvCall = 11,
  kPendSv = 14,
  kSysTick = 15
};

struct Vector {
  unsigned number = 0;
  Address pointer = 0;  // with the Thumb bit
};

struct VectorTable {
  Address address = 0;
  Address stackTop = 0;
  // Those in use, from the reset vector on.
  std::vector<Vector> vectors;
};

// The table that the processor starts from.
std::optional<VectorTable> findVectorTable(const Image& image);
VectorTable readVectorTable(const Image& image, Address address);

}  // namespace stackcheck
