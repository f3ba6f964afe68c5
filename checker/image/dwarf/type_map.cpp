#include <llvm/ADT/StableHashing.h>
#include <llvm/Support/LEB128.h>
#include <llvm/Support/xxhash.h>

#include <map>
#include <unordered_map>

#include "checker/image/bytes.h"
#include "checker/image/dwarf/types.h"
#include "checker/image/dwarf/variables.h"

namespace stackcheck::dwarf {
namespace {

using namespace llvm::dwarf;

uint64_t mix(uint64_t a, uint64_t b) { return llvm::stable_hash_combine(a, b); }

// Types that C calls compatible hash alike, so integers and enums count only by their size.
// Records go by name, since one unit may only declare what another defines.
uint64_t hashType(Die type, int depth = 0) {
  constexpr int kDeepest = 6;
  if (!type || depth > kDeepest) return 0;
  if (isPointer(type)) return mix(DW_TAG_pointer_type, hashType(typeOf(type), depth + 1));
  if (isRecord(type)) {
    return mix(DW_TAG_structure_type,
               nameOf(type).empty() ? sizeOf(type) : llvm::xxh3_64bits(nameOf(type)));
  }
  if (type.getTag() == DW_TAG_array_type) return hashType(typeOf(type), depth + 1);
  if (type.getTag() != DW_TAG_subroutine_type && type.getTag() != DW_TAG_subprogram) {
    return mix(sizeOf(type), toUnsigned(type.find(DW_AT_encoding), 0) == DW_ATE_float);
  }
  // A parameter that points to a function matches one with no prototype.
  uint64_t hash = mix(DW_TAG_subroutine_type, depth == 0 ? hashType(typeOf(type), 1) : 0);
  if (depth != 0) return hash;
  for (const Die parameter : type.children()) {
    if (parameter.getTag() != DW_TAG_formal_parameter &&
        parameter.getTag() != DW_TAG_unspecified_parameters)
      continue;
    hash = mix(hash, mix(parameter.getTag(), hashType(typeOf(parameter), 1)));
  }
  return hash;
}

bool isDataMember(Die die) {
  return (die.getTag() == DW_TAG_member || die.getTag() == DW_TAG_inheritance) &&
         !die.find(DW_AT_declaration);
}

std::optional<uint64_t> signatureOfPointer(Die type) {
  const Die function = isPointer(type) ? typeOf(type) : Die();
  if (!function || function.getTag() != DW_TAG_subroutine_type) return std::nullopt;
  const Die first = function.getFirstChild();
  const bool prototyped = !first || first.getTag() != DW_TAG_unspecified_parameters;
  return prototyped ? std::optional(hashType(function)) : std::nullopt;
}

std::vector<uint64_t> signaturesOf(Die type) {
  std::vector<uint64_t> signatures;
  if (const auto signature = signatureOfPointer(type)) signatures.push_back(*signature);
  if (!isRecord(type)) return signatures;
  for (const Die member : type.children()) {
    const auto signature = isDataMember(member) ? signatureOfPointer(typeOf(member)) : std::nullopt;
    if (signature) signatures.push_back(*signature);
  }
  return signatures;
}

// GCC names the member "_vptr.Class", and Clang "_vptr$Class".
std::optional<uint64_t> hierarchyOfMember(Die member) {
  constexpr std::string_view kPrefix = "_vptr";
  if (!member || member.getTag() != DW_TAG_member || !member.find(DW_AT_artificial))
    return std::nullopt;
  const std::string_view name = nameOf(member);
  if (!name.starts_with(kPrefix) || name == kPrefix) return std::nullopt;
  return llvm::xxh3_64bits(name.substr(kPrefix.size() + 1));
}

// Nothing for a bit field, or a virtual base.
std::optional<Bytes> offsetOf(Die member) {
  if (member.find(DW_AT_bit_size)) return std::nullopt;
  const auto location = member.find(DW_AT_data_member_location);
  if (!location) return 0;
  std::optional<uint64_t> offset = location->getAsUnsignedConstant();
  // DWARF 2 has only the expression "add this".
  const auto block = offset ? std::nullopt : location->getAsBlock();
  if (block && block->size() > 1 && block->size() <= 1 + kLongestLeb128 &&
      block->front() == DW_OP_plus_uconst) {
    offset = llvm::decodeULEB128(block->data() + 1, nullptr, block->end());
  }
  return offset && *offset <= kMostBytes ? std::optional<Bytes>(*offset) : std::nullopt;
}

uint64_t hashLayout(Die record) {
  uint64_t hash = sizeOf(record);
  for (const Die member : record.children()) {
    if (!isDataMember(member)) continue;
    const Die type = typeOf(member);
    const Die target = isPointer(type) ? typeOf(type) : Die();
    hash = mix(mix(hash, offsetOf(member).value_or(-1)), mix(hashType(type), hashType(target)));
  }
  return hash;
}

class DwarfTypes final : public DebugTypes {
 public:
  explicit DwarfTypes(const Image& image) : units_(image) {}

  std::span<const VariableLocation> variables(Address address) const override {
    const auto [known, added] = variables_.try_emplace(address);
    std::vector<VariableLocation>& result = known->second;
    if (!added) return result;
    for (const Variable& variable : variablesAt(units_, address)) {
      const Die type = complete(typeOf(variable.die));
      for (auto [location, pieceOffset] : variable.places) {
        const Die part = pieceOffset ? scalarIn(type, *pieceOffset, 0) : type;
        if (!pieceOffset) location.size = sizeOf(type);
        if (location.size == sizeOf(part)) location.type = idOf(part);
        result.push_back(location);
      }
    }
    return result;
  }

  TypeId returnType(Address address) const override {
    Unit* unit = units_.unitAt(address);
    return unit == nullptr ? kNoType : idOf(typeOf(units_.functionAt(*unit, address)));
  }

  Global globalAt(Address address) const override {
    if (!globals_) indexGlobals();
    const auto* found = globals_->find(address);
    return found == nullptr ? Global() : Global{found->range.begin, idOf(found->value)};
  }

  Bytes bytesOf(TypeId id) const override { return sizeOf(dies_[id]); }

  bool holdsAddress(TypeId id) const override { return isPointer(dies_[id]); }

  TypeId pointee(TypeId id) const override {
    return isPointer(dies_[id]) ? idOf(complete(typeOf(dies_[id]))) : kNoType;
  }

  TypeId scalarAt(TypeId id, Bytes offset) const override {
    return offset < 0 ? kNoType : idOf(scalarIn(dies_[id], offset, 0));
  }

  std::optional<uint64_t> signatureOf(Address address) const override {
    const Die function = declarationAt(address);
    return function ? std::optional(hashType(function)) : std::nullopt;
  }

  bool takesOnlyNumbers(Address address) const override {
    const Die function = declarationAt(address);
    // An assembler lists no parameters at all.
    return function && function.hasChildren() && llvm::none_of(function.children(), [](Die child) {
             return child.getTag() == DW_TAG_unspecified_parameters ||
                    (child.getTag() == DW_TAG_formal_parameter &&
                     (isPointer(typeOf(child)) || isRecord(typeOf(child))));
           });
  }

  std::optional<uint64_t> hierarchy(TypeId id) const override {
    return hierarchyOfMember(dies_[id]);
  }

  std::optional<uint64_t> hierarchyOf(Address address) const override {
    const Die function = declarationAt(address);
    if (!function) return std::nullopt;
    for (const Die parameter : function.children()) {
      if (parameter.getTag() != DW_TAG_formal_parameter) continue;
      return isPointer(typeOf(parameter))
                 ? hierarchyOfMember(scalarIn(complete(typeOf(typeOf(parameter))), 0, 0))
                 : std::nullopt;
    }
    return std::nullopt;
  }

  std::vector<uint64_t> signatures(TypeId id) const override {
    const auto [found, added] = signatures_.try_emplace(id);
    if (added) found->second = signaturesOf(dies_[id]);
    return found->second;
  }

 private:
  using Entry = const llvm::DWARFDebugInfoEntry*;

  // A compiled copy lists only the parameters that it has a place for.
  Die declarationAt(Address address) const {
    Unit* unit = units_.unitAt(address);
    Die function = unit == nullptr ? Die() : units_.functionAt(*unit, address);
    for (int step = 0; function && step < kMostNesting; ++step) {
      const Die origin = function.getAttributeValueAsReferencedDie(DW_AT_abstract_origin);
      if (!origin) return function;
      function = origin;
    }
    return {};
  }

  // Ids are only taken once a unit is wholly read, so its entries no longer move.
  TypeId idOf(Die type) const {
    if (!type) return kNoType;
    const auto [found, added] = ids_.try_emplace(type.getDebugInfoEntry(), dies_.size());
    if (added) dies_.push_back(type);
    return found->second;
  }

  template <class Visit>
  void forEachEntry(Visit visit) const {
    for (const Unit& unit : units_.all()) {
      for (const llvm::DWARFDebugInfoEntry& entry : unit.dwarf->dies()) {
        visit(unit, Die(unit.dwarf, &entry));
      }
    }
  }

  void indexGlobals() const {
    std::vector<RangeIndex<Die>::Entry> entries;
    forEachEntry([&](const Unit& unit, Die die) {
      const auto address = die.getTag() == DW_TAG_variable ? staticAddress(die) : std::nullopt;
      if (!address) return;
      const Die type = complete(typeOf(die));
      const Address begin = *address + unit.bias;
      if (sizeOf(type) != 0) entries.push_back({{begin, begin + sizeOf(type)}, type});
    });
    globals_.emplace(std::move(entries));
  }

  // A record that is only declared has a definition if all those of its name agree.
  Die complete(Die type) const {
    if (!isRecord(type) || !type.find(DW_AT_declaration) || nameOf(type).empty()) return type;
    const auto [known, added] = completed_.try_emplace(qualifiedName(type), type);
    if (!added) return known->second;
    if (!definitions_) {
      definitions_.emplace();
      forEachEntry([&](const Unit&, Die die) {
        if (isRecord(die) && !die.find(DW_AT_declaration)) {
          (*definitions_)[nameOf(die)].push_back(die);
        }
      });
    }
    std::optional<uint64_t> layout;
    for (const Die definition : (*definitions_)[nameOf(type)]) {
      if (qualifiedName(definition) != known->first) continue;
      if (layout && *layout != hashLayout(definition)) return known->second = type;
      if (!layout) layout = hashLayout(known->second = definition);
    }
    return known->second;
  }

  static bool isOpenArray(Die type) {
    return type && type.getTag() == DW_TAG_array_type && sizeOf(type) == 0;
  }

  Die scalarIn(Die type, Bytes offset, int depth) const {
    if (!type || depth > kMostNesting) return {};
    if (type.getTag() == DW_TAG_array_type) {
      const Die element = complete(typeOf(type));
      const Bytes size = sizeOf(element);
      return size == 0 ? Die() : scalarIn(element, offset % size, depth + 1);
    }
    if (!isRecord(type)) return offset == 0 && sizeOf(type) != 0 ? type : Die();
    const auto [found, added] = scalars_.try_emplace({type.getDebugInfoEntry(), offset});
    if (added) found->second = scalarInRecord(type, offset, depth);
    return found->second;
  }

  Die scalarInRecord(Die record, Bytes offset, int depth) const {
    const bool isUnion = record.getTag() == DW_TAG_union_type;
    Die result;
    Die callable;
    bool differ = false;
    for (const Die member : record.children()) {
      if (!isDataMember(member)) continue;
      const std::optional<Bytes> start = offsetOf(member);
      differ |= !start;
      if (!start || offset < *start) continue;
      const Die type = complete(typeOf(member));
      const Bytes size = sizeOf(type);
      if (size != 0 && offset - *start >= size) continue;
      const Die scalar = offset == *start && hierarchyOfMember(member)
                             ? member
                             : scalarIn(type, offset - *start, depth + 1);
      differ |= !scalar || (result && result != scalar);
      if (isUnion && !signaturesOf(scalar).empty()) {
        const bool agrees = !callable || signaturesOf(callable) == signaturesOf(scalar);
        if (!agrees && (type != scalar || isRecord(scalar))) return {};
        if (!agrees && callable != record &&
            !llvm::is_contained(signaturesOf(record), signaturesOf(callable)[0]))
          return {};
        callable = agrees ? scalar : record;
      }
      // An array with no elements may mark a place in the middle, where a real member follows.
      if (scalar)
        result = scalar;
      else if (size != 0 && member.getTag() == DW_TAG_member)
        result = {};
    }
    return isUnion && differ ? callable : result;
  }

  mutable Units units_;
  mutable std::unordered_map<Address, std::vector<VariableLocation>> variables_;
  mutable std::vector<Die> dies_{1};
  mutable std::unordered_map<Entry, TypeId> ids_;
  mutable std::optional<RangeIndex<Die>> globals_;
  mutable std::optional<std::unordered_map<std::string_view, std::vector<Die>>> definitions_;
  mutable std::unordered_map<std::string, Die> completed_;
  mutable std::map<std::pair<Entry, Bytes>, Die> scalars_;
  mutable std::unordered_map<TypeId, std::vector<uint64_t>> signatures_;
};

}  // namespace
}  // namespace stackcheck::dwarf

namespace stackcheck {

std::shared_ptr<const DebugTypes> makeDebugTypes(const Image& image) {
  return std::make_shared<dwarf::DwarfTypes>(image);
}

}  // namespace stackcheck
