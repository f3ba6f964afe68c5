#include "checker/image/dwarf/types.h"

namespace stackcheck::dwarf {
namespace {

using namespace llvm::dwarf;

bool isAlias(Die type) {
  return llvm::is_contained({DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type,
                             DW_TAG_restrict_type, DW_TAG_atomic_type},
                            type.getTag());
}

// 0 for a dimension that is flexible or set at run time.
std::vector<Bytes> dimensions(Die array) {
  std::vector<Bytes> counts;
  for (const Die child : array.children()) {
    if (child.getTag() != DW_TAG_subrange_type) continue;
    const auto upper = toUnsigned(child.find(DW_AT_upper_bound));
    const uint64_t count = toUnsigned(child.find(DW_AT_count), upper ? *upper + 1 : 0);
    counts.push_back(count <= UINT32_MAX ? count : 0);
  }
  return counts;
}

}  // namespace

Die declaredType(Die die) {
  // findRecursively can't be used: a reference is relative to the unit of the entry that holds it.
  for (int depth = 0; die && depth < kMostNesting; ++depth) {
    if (const auto type = die.find(DW_AT_type)) {
      const Die found = die.getAttributeValueAsReferencedDie(*type);
      return found ? found.resolveTypeUnitReference() : found;
    }
    const auto origin = die.find({DW_AT_abstract_origin, DW_AT_specification});
    die = origin ? die.getAttributeValueAsReferencedDie(*origin) : Die();
  }
  return {};
}

Die typeOf(Die die) {
  for (int depth = 0; depth < kMostNesting; ++depth) {
    die = declaredType(die);
    if (!die || !isAlias(die)) return die;
  }
  return {};
}

bool isPointer(Die type) {
  return type && llvm::is_contained(
                     {DW_TAG_pointer_type, DW_TAG_reference_type, DW_TAG_rvalue_reference_type},
                     type.getTag());
}

bool isRecord(Die type) {
  return type && llvm::is_contained({DW_TAG_structure_type, DW_TAG_class_type, DW_TAG_union_type},
                                    type.getTag());
}

Bytes sizeOf(Die type) {
  Bytes count = 1;
  for (int depth = 0; type && depth < kMostNesting; ++depth, type = typeOf(type)) {
    if (const auto size = toUnsigned(type.find(DW_AT_byte_size))) {
      return multiplyBytes(count, std::min<uint64_t>(*size, kMostBytes));
    }
    if (isPointer(type)) return multiplyBytes(count, type.getDwarfUnit()->getAddressByteSize());
    if (type.getTag() == DW_TAG_array_type) {
      for (const Bytes dimension : dimensions(type)) count = multiplyBytes(count, dimension);
    } else if (type.getTag() != DW_TAG_enumeration_type) {
      break;
    }
  }
  return 0;
}

std::string_view nameOf(Die die) {
  const char* name = die ? die.getShortName() : nullptr;
  return name == nullptr ? "" : name;
}

std::string qualifiedName(Die die) {
  std::string name(nameOf(die));
  if (const Die declaration = die.getAttributeValueAsReferencedDie(DW_AT_specification)) {
    die = declaration;
  }
  for (int depth = 0; depth < kMostNesting; ++depth) {
    die = die.getParent();
    if (!isRecord(die) && (!die || die.getTag() != DW_TAG_namespace)) break;
    name.insert(0, std::string(nameOf(die)) + "::");
  }
  return name;
}

std::string typeName(Die type) {
  std::string qualifiers;
  std::string suffix;
  for (int depth = 0; type && nameOf(type).empty() && depth < kMostNesting; ++depth) {
    const Tag tag = type.getTag();
    if (tag == DW_TAG_array_type) {
      std::string counts;
      for (const Bytes count : dimensions(type)) {
        counts += "[" + (count == 0 ? "" : std::to_string(count)) + "]";
      }
      suffix.insert(0, counts);
    } else if (isPointer(type)) {
      suffix.insert(0, tag == DW_TAG_pointer_type ? "*" : "&");
      qualifiers.clear();
    } else if (tag == DW_TAG_const_type || tag == DW_TAG_volatile_type) {
      qualifiers = tag == DW_TAG_const_type ? "const " : "volatile ";
    } else if (!isAlias(type)) {
      break;
    }
    type = declaredType(type);
  }
  std::string base = !type ? "void" : nameOf(type).empty() ? "(unnamed)" : qualifiedName(type);
  if (type && type.getTag() == DW_TAG_subroutine_type) base = "function";
  return qualifiers + base + (suffix.empty() || suffix[0] == '[' ? "" : " ") + suffix;
}

}  // namespace stackcheck::dwarf
