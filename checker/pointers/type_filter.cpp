#include "checker/pointers/type_filter.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace stackcheck {

TypeFilter::TypeFilter(const CodeMap& code, const Program& program, const DebugTypes& types,
                       const ProgramFlow& flow)
    : program_(program),
      types_(types),
      flow_(flow),
      accesses_(code, program, flow.bodies(), types),
      sources_(flow.graph().sources()) {
  for (const auto& [access, node] : flow.storedValues()) {
    for (const FunctionId function : flow.graph().functionsOf(node, Form::Whole))
      stores_.emplace(function, &access);
  }
}

std::optional<Signatures> TypeFilter::signaturesAt(NodeId site) {
  constexpr size_t kMostNodes = 4096;
  const auto callable = [](const Location& each) {
    return each.kind == Pointee::Function || each.kind == Pointee::Bundle;
  };
  const auto blurred = [&](const Location& each) {
    return callable(each) && each.form != Form::Whole;
  };
  Signatures signatures;
  std::set<NodeId> seen{site};
  for (std::vector<NodeId> pending{site}; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    const std::vector<Location>& locations = flow_.graph().locationsOf(node);
    if (std::ranges::none_of(locations, blurred)) continue;
    if (const Access* load = flow_.loadOf(node)) {
      const TypeId type = accesses_.of(*load);
      if (const auto signature = type == kNoType ? std::nullopt : types_.signature(type)) {
        signatures.insert(*signature);
        continue;
      }
    }
    if (sources_[node].empty() || node == flow_.graph().pool() || seen.size() > kMostNodes)
      return std::nullopt;
    for (const auto& [source, blurs] : sources_[node]) {
      // The edge itself may scramble a whole pointer, which then has no type to go by.
      if (blurs && !flow_.graph().functionsOf(source, Form::Whole).empty()) return std::nullopt;
      if (seen.insert(source).second) pending.push_back(source);
    }
  }
  return signatures;
}

bool TypeFilter::admits(const Signatures& signatures, FunctionId function) {
  const auto [entry, added] = storedAs_.try_emplace(function);
  std::optional<Signatures>& known = entry->second;
  const std::optional<uint64_t> own =
      added ? types_.signatureOf(program_.functions[function].address) : std::nullopt;
  if (own) {
    known = {*own};
    const auto storedAs = [&](TypeId type) {
      if (type == kNoType || !known) return;
      const std::optional<uint64_t> signature = types_.signature(type);
      signature ? void(known->insert(*signature)) : known.reset();
    };
    for (const auto& [id, access] : llvm::make_range(stores_.equal_range(function)))
      storedAs(accesses_.of(*access));
    for (const Address word : flow_.objects().wordsHolding(function))
      storedAs(accesses_.ofGlobal(word));
  }
  return !known || std::ranges::any_of(
                       *known, [&](uint64_t signature) { return signatures.contains(signature); });
}

}  // namespace stackcheck
