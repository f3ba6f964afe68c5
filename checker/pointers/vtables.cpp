#include "checker/pointers/vtables.h"

#include <llvm/ADT/StableHashing.h>

namespace stackcheck {
namespace {

// In place of a hierarchy: for a load whose object has no known type, and for a vtable that has
// none.
constexpr uint64_t kUntypedLoad = 0;
constexpr uint64_t kUntypedTable = 1;

uint64_t slotSignature(uint64_t hierarchy, int64_t offset) {
  return llvm::stable_hash_combine(hierarchy, static_cast<uint64_t>(offset));
}

}  // namespace

Signatures slotSignatures(std::optional<uint64_t> hierarchy, int64_t offset) {
  if (!hierarchy) return {slotSignature(kUntypedLoad, offset)};
  return {slotSignature(*hierarchy, offset), slotSignature(kUntypedTable, offset)};
}

Vtables::Vtables(const CodeMap& code, const Program& program, const DebugTypes& types)
    : code_(code), program_(program), types_(types) {
  for (const Symbol& symbol : code.image().symbols) {
    if (symbol.name.starts_with("_ZTV") || symbol.name.starts_with("_ZTC")) read(symbol);
  }
}

const Signatures* Vtables::slotsOf(FunctionId function) const {
  const auto found = slots_.find(function);
  return found == slots_.end() ? nullptr : &found->second;
}

// A symbol holds one table for each base class. Each starts after an offset and a pointer to type
// information. Those may both be 0, as slots may, so every place that could be a start counts.
void Vtables::read(const Symbol& vtable) {
  const unsigned word = code_.abi().wordSize;
  const Address end =
      vtable.address +
      std::min<uint64_t>(vtable.size, code_.image().bytesFrom(vtable.address).size());
  std::vector<std::pair<FunctionId, int64_t>> entries;
  std::set<uint64_t> hierarchies;
  std::vector<Address> starts;
  unsigned wordsSinceFunction = 0;
  for (Address at = vtable.address; at + word <= end; at += word) {
    const Address value = code_.image().read(at, word).value_or(0);
    const FunctionId function = value != 0 && code_.routineAt(value) != nullptr
                                    ? program_.functionAt(code_.withoutMode(value))
                                    : kNoFunction;
    if (wordsSinceFunction >= 2) starts.push_back(at);
    // An import may be type information.
    const bool code = function != kNoFunction && !program_.functions[function].external;
    wordsSinceFunction = code ? 0 : wordsSinceFunction + 1;
    if (function == kNoFunction) {
      if (value != 0) starts.clear();
      continue;
    }
    words_.insert(at);
    for (const Address start : starts) entries.emplace_back(function, at - start);
    // One with several names may have been merged with a function of another class.
    const std::optional<uint64_t> hierarchy = program_.functions[function].aliases.empty()
                                                  ? types_.hierarchyOf(code_.withoutMode(value))
                                                  : std::nullopt;
    if (hierarchy) hierarchies.insert(*hierarchy);
  }
  // The table of a second base may hold nothing but thunks, which don't tell whose it is.
  const bool severalBases = !starts.empty() && starts[0] > vtable.address + Address{2} * word;
  if (hierarchies.empty() || severalBases) hierarchies.insert(kUntypedTable);
  hierarchies.insert(kUntypedLoad);
  for (const auto& [function, offset] : entries) {
    slots_[function].insert(kAnySlot);
    for (const uint64_t hierarchy : hierarchies)
      slots_[function].insert(slotSignature(hierarchy, offset));
  }
}

}  // namespace stackcheck
