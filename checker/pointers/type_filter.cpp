#include "checker/pointers/type_filter.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace stackcheck {
namespace {

bool isDirect(const Location& location) {
  return location.kind == Pointee::Bundle || location.loose;
}

// Whether it may be a function that was loaded from memory, or was scrambled.
bool isVague(const Location& location) {
  return isCallable(location)
             ? !isWhole(location) || !location.loose
             : location.kind == Pointee::Pooled || location.kind == Pointee::Unknown ||
                   location.kind == Pointee::Device;
}

bool isForeign(const Location& location) {
  return isWhole(location) &&
         (location.kind == Pointee::Fixed || location.kind == Pointee::Outside);
}

bool overlap(const Signatures& some, const Signatures& others) {
  return std::ranges::any_of(some, [&](uint64_t signature) { return others.contains(signature); });
}

}  // namespace

TypeFilter::TypeFilter(const CodeMap& code, const Program& program, const DebugTypes& types,
                       ProgramFlow& flow)
    : program_(program),
      types_(types),
      flow_(flow),
      graph_(flow.graph()),
      wordSize_(code.abi().wordSize),
      accesses_(code, program, flow.bodies(), types) {}

TypeId TypeFilter::typeOf(const Access& access) {
  const auto [type, added] =
      accessTypes_.insert(access.at << 8 ^ static_cast<uint8_t>(access.offset), kNoType);
  if (added) type = accesses_.of(access);
  return type;
}

void TypeFilter::readStores() {
  for (const auto& [access, node] : flow_.storedValues()) {
    const std::span<const Location> values = graph_.locationsOf(node);
    for (const Location& value : values) {
      if (value.kind == Pointee::Function && value.loose) stored_.insert(value.id);
    }
    const TypeId type = values.empty() ? kNoType : typeOf(access);
    if (type == kNoType) continue;
    if (std::ranges::all_of(values, isForeign)) noteForeign(type, 0);
    const bool vague = std::ranges::any_of(values, isVague);
    const std::vector<uint64_t> signatures = types_.signatures(type);
    const Origins origins = !signatures.empty() && vague ? originsOf(node, false) : Origins{};
    for (const uint64_t signature : signatures)
      castFrom_[signature].insert(origins.signatures.begin(), origins.signatures.end());
    // A copy with no type to go by is taken to keep its type, unless the flow is sure of what it
    // holds.
    const bool sure = (origins.untyped || !origins.slots.empty()) && !graph_.drawsOnPool(node);
    for (const FunctionId function : graph_.functionsOf(node, sure ? isAny : isDirect))
      noteStored(function, type);
  }
  for (const Address word : flow_.objects().wordsHolding(kNoFunction))
    noteForeign(accesses_.ofGlobal(word), 0);
}

void TypeFilter::noteStored(FunctionId function, TypeId type) {
  // Where code starts at address 0, line numbers and sizes often equal the address of a function.
  const bool holdsIt = types_.holdsAddress(type) || !types_.signatures(type).empty() ||
                       (types_.bytesOf(type) == wordSize_ &&
                        program_.functions[function].address > kLargestImmediate);
  if (holdsIt) storedAs_[function].merge(signaturesOf(type));
}

Signatures TypeFilter::signaturesOf(TypeId type) const {
  const std::vector<uint64_t> signatures = types_.signatures(type);
  return signatures.empty() ? Signatures{kAnySignature}
                            : Signatures(signatures.begin(), signatures.end());
}

// A table in ROM may lead to further tables.
void TypeFilter::noteForeign(TypeId type, int depth) {
  constexpr int kDeepest = 3;
  constexpr Bytes kLargestTable = 1024;
  if (type == kNoType || depth > kDeepest || !foreignTypes_.insert(type).second) return;
  for (const uint64_t signature : types_.signatures(type)) foreign_.insert(signature);
  const TypeId table = types_.pointee(type);
  for (Bytes offset = 0; offset < std::min(types_.bytesOf(table), kLargestTable);
       offset += wordSize_) {
    noteForeign(types_.scalarAt(table, offset), depth + 1);
  }
}

// False for a slot of the frame with no type, which leads back to where its value came from.
bool TypeFilter::addLoad(const Access& load, Origins& origins) {
  const TypeId type = typeOf(load);
  if (type == kNoType && load.base.isStackSlot()) return false;
  if (type != kNoType) origins.signatures.merge(signaturesOf(type));
  if (type != kNoType && !types_.signatures(type).empty()) return true;
  const std::optional<AccessTypes::Slot> slot = accesses_.slotOf(load);
  const std::optional<uint64_t> hierarchy = slot ? types_.hierarchy(slot->table) : std::nullopt;
  if (!hierarchy) origins.slots.insert(kAnySignature);
  (hierarchy ? origins.signatures : origins.slots)
      .merge(slot ? slotSignatures(hierarchy, slot->offset) : Signatures{kAnySlot});
  return true;
}

TypeFilter::Origins TypeFilter::originsOf(NodeId start, bool everyLoad) {
  constexpr size_t kMostNodes = 4096;
  Origins origins;
  llvm::SmallDenseSet<NodeId, 16> seen{start};
  for (llvm::SmallVector<NodeId> pending{start}; !pending.empty() && !origins.untyped;) {
    const NodeId node = pending.pop_back_val();
    if (!everyLoad && std::ranges::none_of(graph_.locationsOf(node), isVague)) continue;
    if (const Access* load = flow_.loadOf(node); load != nullptr && addLoad(*load, origins))
      continue;
    bool explained = std::ranges::none_of(graph_.locationsOf(node), isVague);
    graph_.forEachSource(node, [&](NodeId source, bool blurs) {
      // The edge itself may scramble a whole pointer, which then has no type to go by.
      origins.untyped |=
          blurs && std::ranges::any_of(graph_.locationsOf(source), [](const Location& each) {
            return each.kind == Pointee::Function && each.loose;
          });
      explained = true;
      if (seen.insert(source).second) pending.push_back(source);
    });
    origins.untyped |= !explained || seen.size() > kMostNodes;
  }
  return origins;
}

Signatures TypeFilter::signaturesAt(NodeId node, bool everyLoad) {
  auto [signatures, slots, untyped] = originsOf(node, everyLoad);
  if (untyped) return {kAnySignature, kAnySlot};
  signatures.merge(slots);
  for (std::vector<uint64_t> pending(signatures.begin(), signatures.end()); !pending.empty();) {
    const Signatures& sources = castFrom_[pending.back()];
    pending.pop_back();
    for (const uint64_t source : sources) {
      if (signatures.insert(source).second) pending.push_back(source);
    }
  }
  return signatures;
}

bool TypeFilter::admits(const Signatures& signatures, FunctionId function) {
  if (const Signatures* slots = flow_.vtables().slotsOf(function)) {
    if (overlap(*slots, signatures)) return true;
    const bool onlyVirtual =
        !stored_.contains(function) &&
        std::ranges::all_of(flow_.objects().wordsHolding(function),
                            [&](Address word) { return flow_.vtables().contains(word); });
    if (onlyVirtual) return false;
  }
  if (signatures.contains(kAnySignature)) return true;
  const auto [own, added] = own_.try_emplace(function);
  if (added) own->second = types_.signatureOf(program_.functions[function].address);
  for (const Address word : flow_.objects().wordsHolding(function)) {
    if (const TypeId type = accesses_.ofGlobal(word); type != kNoType) noteStored(function, type);
  }
  const Signatures& storedAs = storedAs_[function];
  // One with no debug info has the types that it is stored as.
  if (own->second ? signatures.contains(*own->second) : storedAs.empty()) return true;
  return storedAs.contains(kAnySignature) || overlap(storedAs, signatures);
}

bool TypeFilter::admitsForeign(const Signatures& signatures) const {
  return signatures.contains(kAnySignature) ? !foreign_.empty() : overlap(signatures, foreign_);
}

}  // namespace stackcheck
