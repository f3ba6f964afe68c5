// How handlers pile up, whatever the processor.
#pragma once

#include <set>
#include <vector>

#include "checker/model/program.h"
#include "checker/policy/statements.h"

namespace stackcheck {

// Takes the handlers that stated levels name out of `handlers`, and gives a layer for each level.
// Throws InputError if a level names a function that isn't among `known`.
std::vector<Layer> takeLevels(const Program& program, const Statements& statements,
                              const std::set<FunctionId>& known, std::vector<Addition>& handlers);

// All that rules say of one stack.
Statements::Thread threadOf(const Statements& statements, size_t stack);

// Makes a cause of what only an [interrupts] rule can tell. The causes of one stack share a rule,
// since a file can hold only one.
void askAboutInterrupts(Stack& stack, Cause cause, std::string_view key);

}  // namespace stackcheck
