#pragma once

#include <memory>
#include <span>

#include "checker/frames/facts.h"
#include "checker/image/image.h"
#include "checker/model/program.h"

namespace stackcheck {

class CodeMap;

struct Recovery {
  // Functions, frames and calls. Each indirect call still has an Indirect cause.
  Program program;
  // What it takes to interpret any of those functions again.
  std::shared_ptr<const CodeMap> code;
};

// Finds the functions of an image and recovers their frames and calls from the machine code.
// `moreEntries` are code pointers that symbols may not name, such as those of a vector table.
Recovery recoverFrames(const Image& image, std::span<const Address> moreEntries = {});

// Interprets one function again. Constants among `arguments` are fixed, and decide branches.
FunctionFacts factsOf(const CodeMap& code, Address function,
                      std::span<const KnownValue> arguments = {});

// The functions that set the stack pointer afresh, write a system register, or store to Cortex-M's
// vector table register.
const std::vector<Address>& systemWriters(const CodeMap& code);

}  // namespace stackcheck
