#pragma once

#include <string>
#include <vector>

#include "checker/image/debug_info.h"
#include "checker/model/program.h"
#include "checker/policy/function_names.h"
#include "checker/policy/rules.h"
#include "checker/policy/statements.h"

namespace stackcheck {

// Refines the program by the rules, and lists each as an assumption. Throws InputError for a rule
// that matches nothing or is ambiguous.
Statements applyPolicy(const Policy& policy, const Image& image, const LineMap& lines,
                       const FunctionNames& names, Program& program);

// The name of a firmware's first stack, which users may call "main".
inline constexpr std::string_view kMainStackName = "main + IRQs";

// The indexes of the stacks that have this name.
std::vector<size_t> stacksNamed(const Program& program, std::string_view name);
// The indexes of the stacks that start in these functions. Each that has none gets one.
std::vector<size_t> stacksStartingIn(Program& program, const std::vector<FunctionId>& sorted);

// Removes the causes of one kind, and returns whether there were any.
bool settle(Function& function, CauseKind kind);

// A stated limit also settles a task whose size wasn't found.
void stateLimit(Stack& stack, Bytes limit, std::string source);

}  // namespace stackcheck
