#include "checker/model/program.h"

#include <algorithm>
#include <array>

namespace stackcheck {

bool Function::frameKnown() const { return std::ranges::none_of(causes, hidesFrame, &Cause::kind); }

FunctionId Program::functionAt(Address address) const {
  const auto found = std::ranges::lower_bound(functions, address, {}, &Function::address);
  if (found == functions.end() || found->address != address) return kNoFunction;
  return static_cast<FunctionId>(found - functions.begin());
}

void Program::assume(std::string assumption) {
  if (std::ranges::find(assumptions, assumption) == assumptions.end()) {
    assumptions.push_back(std::move(assumption));
  }
}

std::string_view methodName(Method method) {
  constexpr std::array kNames = {"table",    "flow",   "type",   "address-taken",
                                 "resolver", "policy", "assumed"};
  static_assert(kNames.size() == static_cast<size_t>(Method::Assumed) + 1);
  return kNames[static_cast<size_t>(method)];
}

}  // namespace stackcheck
