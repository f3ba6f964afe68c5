#include "checker/platform/tracer.h"

#include <llvm/ADT/STLExtras.h>

#include <ranges>

#include "checker/platform/call_graph.h"

namespace stackcheck {
namespace {

// Past either, values stay unknown.
constexpr size_t kMostWrappers = 8;
constexpr size_t kMostHops = 4'000;

std::vector<CallFacts> statesAt(const FunctionFacts& facts, Address address) {
  std::vector<CallFacts> states;
  for (const CallFacts& call : facts.calls) {
    if (call.address == address) states.push_back(call);
  }
  for (const SystemWriteFacts& write : facts.systemWrites) {
    if (write.address == address) states.push_back({address, {write.value}});
  }
  for (const StoreFacts& store : facts.stores) {
    if (store.address == address) states.push_back({address, {store.value}});
  }
  return states;
}

}  // namespace

std::optional<uint64_t> constantOf(KnownValue value) {
  return value.kind == KnownValue::Constant ? std::optional(value.number) : std::nullopt;
}

std::optional<uint64_t> constantArgument(const CallFacts& call, size_t index) {
  return index < call.arguments.size() ? constantOf(call.arguments[index]) : std::nullopt;
}

Tracer::Tracer(const Evidence& evidence, const Program& program)
    : evidence_(evidence), program_(program), callers_(program.functions.size()) {
  for (const auto& [id, function] : llvm::enumerate(program.functions)) {
    for (const CallSite& call : function.calls) {
      if (!call.indirect()) callers_[call.target].push_back({FunctionId(id), call.address});
    }
  }
}

const FunctionFacts& Tracer::factsIn(FunctionId function) {
  const auto [found, added] = facts_.try_emplace(function);
  if (added) found->second = factsOf(*evidence_.code, program_.functions[function].address);
  return found->second;
}

const FunctionFacts& Tracer::factsGiven(FunctionId function,
                                        std::span<const KnownValue> arguments) {
  const auto constants =
      arguments | std::views::transform(constantOf) | std::ranges::to<std::vector>();
  const auto [found, added] = factsGiven_.try_emplace({function, constants});
  if (added)
    found->second = factsOf(*evidence_.code, program_.functions[function].address, arguments);
  return found->second;
}

void Tracer::descend(std::span<const Site> sites, const FunctionFacts& facts, const Route& above,
                     std::vector<Route>& routes) {
  std::vector<CallFacts> states = statesAt(facts, sites[0].address);
  // With a caller's constants the site may be out of reach. With none, it is only not understood.
  if (states.empty() && above.empty()) states.push_back({sites[0].address});
  for (CallFacts& state : states) {
    Route route = above;
    route.push_back({sites[0].function, std::move(state)});
    if (sites.size() == 1) {
      routes.push_back(std::move(route));
      continue;
    }
    const FunctionId callee = sites[1].function;
    const std::vector<KnownValue>& arguments = route.back().facts.arguments;
    if (++work_ > kMostHops) {
      descend(sites.subspan(1), {}, {}, routes);
      continue;
    }
    descend(sites.subspan(1), factsGiven(callee, arguments), route, routes);
  }
}

bool Tracer::calledThroughPointer(FunctionId function) const {
  return llvm::any_of(program_.targetSets, [&](const TargetSet& set) {
    return llvm::binary_search(set.functions, function);
  });
}

bool Tracer::hasUnknownCallers(FunctionId id) const {
  const Function& function = program_.functions[id];
  const std::optional<Address> entry = evidence_.image.entry;
  return calledThroughPointer(id) ||
         (callers_[id].empty() && (function.addressTaken || hasName(function, "main"))) ||
         (entry && functionPointedTo(evidence_.image, program_, *entry) == id);
}

std::vector<Route> Tracer::climb(const std::vector<Site>& sites, const Ignorance& ignorance) {
  const FunctionId outermost = sites.front().function;
  std::vector<Route> routes;
  descend(sites, factsIn(outermost), {}, routes);
  unsigned worst = 0;
  for (const Route& route : routes) worst = std::max(worst, ignorance(route));
  if (worst == 0 || sites.size() > kMostWrappers || work_ > kMostHops) return routes;

  std::vector<Route> longer;
  for (const Site& caller : callers_[outermost]) {
    std::vector<Site> path = {caller};
    llvm::append_range(path, sites);
    llvm::append_range(longer, climb(path, ignorance));
  }
  const auto tellsMore = [&](const Route& route) { return ignorance(route) < worst; };
  if (!longer.empty() && llvm::none_of(longer, tellsMore)) return routes;
  if (hasUnknownCallers(outermost)) llvm::append_range(longer, routes);
  return longer;
}

std::vector<Route> Tracer::routesTo(Site site, const Ignorance& ignorance) {
  return climb({site}, ignorance);
}

}  // namespace stackcheck
