// Finds the constants that reach an instruction, through the functions that wrap it.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "checker/platform/platform.h"

namespace stackcheck {

struct Site {
  FunctionId function = kNoFunction;
  Address address = 0;
};

// One way of reaching an instruction: the calls that lead to it, outermost first, and then itself.
// A write of a system register has the value as its only argument.
struct Hop {
  FunctionId function = kNoFunction;
  CallFacts facts;
};
using Route = std::vector<Hop>;

std::optional<uint64_t> constantOf(KnownValue value);
std::optional<uint64_t> constantArgument(const CallFacts& call, size_t index);

class Tracer {
 public:
  // How much of what is wanted a route leaves unknown. 0 is nothing.
  using Ignorance = std::function<unsigned(const Route&)>;

  Tracer(const Evidence& evidence, const Program& program);

  // Every way of reaching the site, each going out only as far as callers tell more. Code that
  // nothing calls, and that needs a caller to make sense, gives no route.
  std::vector<Route> routesTo(Site site, const Ignorance& ignorance);
  const std::vector<Site>& directCallsOf(FunctionId function) const { return callers_[function]; }
  bool calledThroughPointer(FunctionId function) const;
  const FunctionFacts& factsIn(FunctionId function);

 private:
  const FunctionFacts& factsGiven(FunctionId function, std::span<const KnownValue> arguments);
  void descend(std::span<const Site> sites, const FunctionFacts& facts, const Route& above,
               std::vector<Route>& routes);
  std::vector<Route> climb(const std::vector<Site>& sites, const Ignorance& ignorance);
  bool hasUnknownCallers(FunctionId function) const;

  const Evidence& evidence_;
  const Program& program_;
  std::vector<std::vector<Site>> callers_;
  std::map<FunctionId, FunctionFacts> facts_;
  // By function, and the arguments that are constants.
  std::map<std::pair<FunctionId, std::vector<std::optional<uint64_t>>>, FunctionFacts> factsGiven_;
  size_t work_ = 0;
};

}  // namespace stackcheck
