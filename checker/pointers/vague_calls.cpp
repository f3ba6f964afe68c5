#include "checker/pointers/vague_calls.h"

#include <algorithm>

namespace stackcheck {
namespace {

bool has(const FlowGraph& graph, NodeId node, Pointee kind) {
  return std::ranges::any_of(graph.locationsOf(node), [&](const Location& each) {
    return each.kind == kind && each.form != Form::Piece;
  });
}

}  // namespace

VagueCalls::VagueCalls(const CodeMap& code, const Program& program, const DebugTypes& types,
                       ProgramFlow& flow)
    : program_(program),
      flow_(flow),
      graph_(flow.graph()),
      filter_(code, program, types, flow),
      extras_(flow.sites().size()) {}

bool VagueCalls::bindMore() {
  bool more = false;
  for (const size_t index : flow_.takeWaitingSites()) {
    const ProgramFlow::Site& site = flow_.sites()[index];
    // Types are trusted only where there is nothing better.
    if (graph_.drawsOnPool(site.targets)) continue;
    for (const Location& target : llvm::to_vector(graph_.locationsOf(site.targets)))
      flow_.bindTarget(site, target);
    more = true;
  }
  if (more) return true;
  storesRead_ = false;
  for (size_t index = 0; index < extras_.size(); ++index) more |= bindSite(index);
  return fillGroups() || more;
}

bool VagueCalls::bindSite(size_t index) {
  const ProgramFlow::Site& site = flow_.sites()[index];
  const bool pooled = graph_.drawsOnPool(site.targets);
  const bool unknown = has(graph_, site.targets, Pointee::Unknown) ||
                       has(graph_, site.targets, Pointee::Device) ||
                       (pooled && has(graph_, graph_.pool(), Pointee::Unknown));
  const bool strays =
      site.variable && std::ranges::any_of(graph_.locationsOf(graph_.strays()), isCallable);
  if (!pooled && !unknown && !strays) return false;
  for (const Location& target : llvm::to_vector(graph_.locationsOf(site.targets))) {
    if (pooled && isCallable(target) && !target.loose) graph_.add(graph_.pool(), target);
  }
  if (!std::exchange(storesRead_, true)) filter_.readStores();
  const Signatures signatures = filter_.signaturesAt(site.targets, strays);
  Extra& extra = extras_[index];
  usedPool_ |= pooled;
  extra.foreign |= pooled && filter_.admitsForeign(signatures);
  if (extra.method != Method::AddressTaken && !signatures.empty()) {
    extra.method = !signatures.contains(kAnySignature) ? Method::Type
                   : unknown                           ? Method::AddressTaken
                                                       : Method::Flow;
  }
  bool more = false;
  if (strays) more |= bindGroup(index, graph_.strays(), signatures);
  if (unknown) more |= bindGroup(index, addressTaken(), signatures);
  if (pooled) more |= bindGroup(index, graph_.pool(), signatures);
  return more;
}

bool VagueCalls::bindGroup(size_t index, NodeId candidates, const Signatures& signatures) {
  if (signatures.empty()) return false;
  const auto [entry, added] = groups_.try_emplace({candidates, signatures});
  if (added) entry->second.node = graph_.addNode();
  if (!extras_[index].groups.insert(entry->second.node).second) return false;
  flow_.bindTarget(flow_.sites()[index],
                   {.kind = Pointee::Bundle,
                    .form = signatures.contains(kAnySignature) ? Form::Blurred : Form::Whole,
                    .id = entry->second.node});
  return true;
}

bool VagueCalls::fillGroups() {
  bool more = false;
  std::map<NodeId, std::vector<FunctionId>> candidates;
  for (auto& [key, group] : groups_) {
    const auto [functions, added] = candidates.try_emplace(key.first);
    if (added) functions->second = graph_.functionsOf(key.first, isAny);
    for (const FunctionId function : functions->second) {
      if (group.members.contains(function) || !filter_.admits(key.second, function)) continue;
      group.members.insert(function);
      graph_.add(group.node, {.kind = Pointee::Function, .id = function});
      more = true;
    }
  }
  return more;
}

NodeId VagueCalls::addressTaken() {
  if (addressTaken_ == kNoNode) {
    addressTaken_ = graph_.addNode();
    for (FunctionId id = 0; id < program_.functions.size(); ++id) {
      if (program_.functions[id].addressTaken)
        graph_.add(addressTaken_, {.kind = Pointee::Function, .id = id});
    }
  }
  return addressTaken_;
}

}  // namespace stackcheck
