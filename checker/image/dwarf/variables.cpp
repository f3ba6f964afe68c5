#include "checker/image/dwarf/variables.h"

#include <llvm/DebugInfo/DWARF/DWARFLocationExpression.h>
#include <llvm/DebugInfo/DWARF/LowLevel/DWARFExpression.h>

namespace stackcheck::dwarf {
namespace {

using namespace llvm::dwarf;

struct Operation {
  uint8_t code = 0;
  uint64_t first = 0;
  uint64_t second = 0;
};

// Empty if any of it doesn't decode.
llvm::SmallVector<Operation> decode(llvm::ArrayRef<uint8_t> bytes, const llvm::DWARFUnit& unit) {
  const uint8_t addressSize = unit.getAddressByteSize();
  llvm::SmallVector<Operation> operations;
  for (const auto& operation :
       llvm::DWARFExpression({bytes, true, addressSize}, addressSize, unit.getFormat())) {
    if (operation.isError()) return {};
    const llvm::ArrayRef<uint64_t> operands = operation.getRawOperands();
    operations.push_back({operation.getCode(), operands.empty() ? 0 : operands[0],
                          operands.size() < 2 ? 0 : operands[1]});
  }
  return operations;
}

std::optional<VariableLocation> registerLocation(const Operation& operation) {
  const auto [code, first, second] = operation;
  const auto at = [](VariableLocation::Kind kind, uint64_t number, uint64_t offset) {
    return VariableLocation{kind, static_cast<uint16_t>(number), static_cast<int64_t>(offset)};
  };
  if (code >= DW_OP_reg0 && code <= DW_OP_reg31) {
    return at(VariableLocation::InRegister, code - DW_OP_reg0, 0);
  }
  if (code >= DW_OP_breg0 && code <= DW_OP_breg31) {
    return at(VariableLocation::AtRegister, code - DW_OP_breg0, first);
  }
  if (code == DW_OP_regx) return at(VariableLocation::InRegister, first, 0);
  if (code == DW_OP_bregx) return at(VariableLocation::AtRegister, first, second);
  if (code == DW_OP_call_frame_cfa) return at(VariableLocation::AtCallFrame, 0, 0);
  return std::nullopt;
}

class Collector {
 public:
  Collector(const Units& units, const Unit& unit) : units_(units), unit_(unit) {}

  std::vector<Variable> run(Die function) {
    const std::vector<AddressRange> ranges = units_.rangesOf(unit_, function);
    forEachExpression(function, DW_AT_frame_base, ranges, [&](auto operations, AddressRange range) {
      std::optional<VariableLocation> base =
          operations.size() == 1 ? registerLocation(operations[0]) : std::nullopt;
      if (!base) return;
      if (base->kind == VariableLocation::InRegister) base->kind = VariableLocation::AtRegister;
      base->begin = range.begin;
      base->end = range.end;
      frameBases_.push_back(*base);
    });
    visitScope(function, ranges, 0);
    return std::move(variables_);
  }

 private:
  using Operations = llvm::ArrayRef<Operation>;

  // A single expression holds throughout its scope, and each in a list has a range of its own.
  void forEachExpression(Die die, Attribute attribute, std::span<const AddressRange> scope,
                         llvm::function_ref<void(Operations, AddressRange)> visit) const {
    if (!die.find(attribute)) return;
    const auto expressions = llvm::expectedToOptional(die.getLocations(attribute));
    if (!expressions) return;
    for (const llvm::DWARFLocationExpression& expression : *expressions) {
      const auto operations = decode(expression.Expr, *unit_.dwarf);
      if (!expression.Range) {
        for (const AddressRange& range : scope) visit(operations, range);
      } else if (expression.Range->LowPC < expression.Range->HighPC) {
        visit(operations,
              {expression.Range->LowPC + unit_.bias, expression.Range->HighPC + unit_.bias});
      }
    }
  }

  void visitScope(Die scope, std::span<const AddressRange> ranges, int depth) {
    if (depth > kMostNesting) return;
    for (const Die child : scope.children()) {
      const Tag tag = child.getTag();
      if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
        Variable variable{child};
        forEachExpression(child, DW_AT_location, ranges, [&](auto operations, AddressRange range) {
          addExpression(variable, operations, range);
        });
        if (!variable.places.empty()) variables_.push_back(std::move(variable));
      } else if (tag == DW_TAG_GNU_formal_parameter_pack) {
        visitScope(child, ranges, depth + 1);
      } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) {
        visitScope(child, units_.rangesOf(unit_, child), depth + 1);
      }
    }
  }

  void addExpression(Variable& variable, Operations operations, AddressRange range) const {
    if (operations.size() == 1) return addPlace(variable, operations[0], range, {});
    Bytes offset = 0;
    size_t start = 0;
    for (size_t i = 0; i < operations.size() && operations[i].code != DW_OP_bit_piece; ++i) {
      if (operations[i].code != DW_OP_piece) continue;
      const Bytes size = static_cast<uint32_t>(operations[i].first);
      if (i == start + 1) addPlace(variable, operations[start], range, {{.size = size}, offset});
      offset += size;
      start = i + 1;
    }
  }

  void addPlace(Variable& variable, const Operation& operation, AddressRange range,
                Variable::Place place) const {
    const auto add = [&](VariableLocation location, Address begin, Address end) {
      location.begin = begin;
      location.end = end;
      location.size = place.location.size;
      if (begin < end) variable.places.push_back({location, place.pieceOffset});
    };
    if (const auto location = registerLocation(operation)) add(*location, range.begin, range.end);
    if (operation.code != DW_OP_fbreg) return;
    for (VariableLocation base : frameBases_) {
      base.offset = static_cast<int64_t>(base.offset + operation.first);
      add(base, std::max(base.begin, range.begin), std::min(base.end, range.end));
    }
  }

  const Units& units_;
  const Unit& unit_;
  std::vector<VariableLocation> frameBases_;
  std::vector<Variable> variables_;
};

}  // namespace

std::vector<Variable> variablesAt(Units& units, Address address) {
  Unit* unit = units.unitAt(address);
  const Die function = unit == nullptr ? Die() : units.functionAt(*unit, address);
  if (!function || units.damaged()) return {};
  return Collector(units, *unit).run(function);
}

std::optional<Address> staticAddress(Die variable) {
  const auto bytes = toBlock(variable.find(DW_AT_location));
  if (!bytes) return std::nullopt;
  llvm::DWARFUnit& unit = *variable.getDwarfUnit();
  const auto operations = decode(*bytes, unit);
  // Clang merges globals, and gives each as an offset from the first.
  const bool merged = operations.size() == 2 && operations[1].code == DW_OP_plus_uconst;
  if (operations.size() != 1 && !merged) return std::nullopt;
  Address address = operations[0].code == DW_OP_addr ? operations[0].first : 0;
  if (operations[0].code == DW_OP_addrx) {
    if (const auto item = unit.getAddrOffsetSectionItem(operations[0].first)) {
      address = item->Address;
    }
  }
  // A variable that the linker discarded is left at 0.
  if (address == 0) return std::nullopt;
  return address + (merged ? operations[1].first : 0);
}

}  // namespace stackcheck::dwarf
