// Questions that platforms ask of a Program.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "checker/image/image.h"
#include "checker/model/program.h"

namespace stackcheck {

// The function that a code pointer, with any Thumb bit, points to, or kNoFunction.
FunctionId functionPointedTo(const Image& image, const Program& program, Address pointer);

// Whether the function, or what it is a clone of, has this symbol.
bool hasName(const Function& function, std::string_view name);
// The first such function, or kNoFunction. This is a linear search.
FunctionId functionNamed(const Program& program, std::string_view name);
std::vector<FunctionId> functionsNamed(const Program& program,
                                       std::span<const std::string_view> names);

// For each function, whether another one can call it.
std::vector<bool> calledFunctions(const Program& program);

// For each function, whether the analysis followed its address to an indirect call.
std::vector<bool> tracedToCalls(const Program& program);

// For each function, whether it or any function that it can reach passes the test.
std::vector<bool> functionsReaching(const Program& program,
                                    const std::function<bool(const Function&)>& test);

// Removes the indirect calls that pass the test, with their causes.
void dropIndirectCalls(Function& function, const std::function<bool(const CallSite&)>& test);

}  // namespace stackcheck
