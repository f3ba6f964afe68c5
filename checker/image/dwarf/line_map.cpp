#include <llvm/DebugInfo/DWARF/DWARFDebugLine.h>
#include <llvm/Support/Path.h>

#include <map>
#include <unordered_map>

#include "checker/image/dwarf/types.h"
#include "checker/image/dwarf/variables.h"

namespace stackcheck::dwarf {
namespace {

using namespace llvm::dwarf;
using Row = llvm::DWARFDebugLine::Row;

// One unit's line table, without the rows of discarded code.
class Lines {
 public:
  Lines(const Units& units, const Unit& unit) : unit_(unit) {
    table_ = llvm::expectedToOptional(
                 unit.dwarf->getContext().getLineTableForUnit(unit.dwarf, ignoreError))
                 .value_or(nullptr);
    if (table_ != nullptr) {
      for (const llvm::DWARFDebugLine::Sequence& sequence : table_->Sequences) {
        if (const auto range = units.place(unit, sequence.LowPC, sequence.HighPC)) {
          sequences_.push_back(
              {*range, std::span(table_->Rows)
                           .subspan(sequence.FirstRowIndex,
                                    sequence.LastRowIndex - sequence.FirstRowIndex)});
        }
      }
    }
    index_.emplace(sequences_);
  }

  const std::string& path(uint64_t file) {
    const auto [found, added] = paths_.try_emplace(file);
    if (added && table_ != nullptr) {
      table_->getFileNameByIndex(file, unit_.dwarf->getCompilationDir(),
                                 llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath,
                                 found->second);
      llvm::SmallString<128> tidy(found->second);
      llvm::sys::path::remove_dots(tidy);
      found->second = tidy.str();
    }
    return found->second;
  }

  SourceLocation locate(Address address) {
    const auto* sequence = index_->find(address);
    if (sequence == nullptr) return {};
    const std::span<const Row> rows = sequence->value;
    auto after = std::ranges::upper_bound(rows, address - unit_.bias, {},
                                          [](const Row& row) { return row.Address.Address; });
    // Line 0 marks code that the compiler made up or merged. The line before it is the best guess.
    while (after != rows.begin() && after[-1].Line == 0) --after;
    if (after == rows.begin()) return {};
    return {path(after[-1].File), after[-1].Line};
  }

  void addRanges(std::string_view file, uint32_t line, std::vector<AddressRange>& ranges) {
    for (const auto& sequence : sequences_) {
      const std::span<const Row> rows = sequence.value;
      for (size_t i = 0; i + 1 < rows.size(); ++i) {
        const AddressRange range{rows[i].Address.Address + unit_.bias,
                                 rows[i + 1].Address.Address + unit_.bias};
        if (rows[i].Line == line && range.begin < range.end && names(file, path(rows[i].File))) {
          ranges.push_back(range);
        }
      }
    }
  }

 private:
  using Index = RangeIndex<std::span<const Row>>;

  static bool names(std::string_view tail, std::string_view path) {
    if (tail.starts_with("./")) tail.remove_prefix(2);
    return path == tail || (path.ends_with(tail) && path[path.size() - tail.size() - 1] == '/');
  }

  const Unit& unit_;
  const llvm::DWARFDebugLine::LineTable* table_ = nullptr;
  std::vector<Index::Entry> sequences_;
  std::optional<Index> index_;
  std::map<uint64_t, std::string> paths_;
};

std::string functionName(Die function) {
  const char* name = function.getName(llvm::DINameKind::LinkageName);
  return name == nullptr ? "" : name;
}

class DwarfLineMap final : public LineMap {
 public:
  explicit DwarfLineMap(const Image& image) : units_(image) {}

  SourceLocation locate(Address address) const override {
    const Unit* unit = units_.unitAt(address);
    return unit == nullptr ? SourceLocation() : linesOf(*unit).locate(address);
  }

  std::vector<SourceLocation> inlinedAt(Address address) const override {
    SourceLocation location = locate(address);
    if (!location) return {};
    Unit& unit = *units_.unitAt(address);
    std::vector<SourceLocation> chain;
    for (const Die function : functionsAt(unit, address)) {
      location.function = functionName(function);
      chain.push_back(location);
      location = {linesOf(unit).path(toUnsigned(function.find(DW_AT_call_file), 0)),
                  static_cast<uint32_t>(toUnsigned(function.find(DW_AT_call_line), 0))};
    }
    if (chain.empty()) chain.push_back(location);
    return chain;
  }

  std::vector<LocalVariable> locals(Address address) const override {
    std::vector<LocalVariable> result;
    for (const Variable& variable : variablesAt(units_, address)) {
      const Bytes size = bytesInFrame(variable);
      if (size == 0 || nameOf(variable.die).empty()) continue;
      result.push_back(
          {std::string(nameOf(variable.die)), typeName(declaredType(variable.die)), size});
    }
    std::ranges::stable_sort(result, std::greater(), &LocalVariable::size);
    return result;
  }

  std::vector<AddressRange> rangesOf(std::string_view file, uint32_t line) const override {
    std::vector<AddressRange> ranges;
    for (const Unit& unit : units_.all()) linesOf(unit).addRanges(file, line, ranges);
    std::ranges::sort(ranges, {}, &AddressRange::begin);
    return ranges;
  }

 private:
  static Bytes bytesInFrame(const Variable& variable) {
    std::map<Bytes, Bytes> pieces;
    for (const auto& [location, pieceOffset] : variable.places) {
      if (location.kind == VariableLocation::InRegister) continue;
      // At or above the canonical frame address lie arguments, in the caller's frame.
      if (location.kind == VariableLocation::AtCallFrame && location.offset >= 0) continue;
      if (!pieceOffset) return sizeOf(typeOf(variable.die));
      pieces[*pieceOffset] = location.size;
    }
    Bytes total = 0;
    for (const auto& [offset, size] : pieces) total += size;
    return total;
  }

  Lines& linesOf(const Unit& unit) const {
    return lines_.try_emplace(&unit, units_, unit).first->second;
  }

  Die innerScope(const Unit& unit, Die scope, Address address) const {
    for (const Die child : scope.children()) {
      if (child.getTag() != DW_TAG_lexical_block && child.getTag() != DW_TAG_inlined_subroutine) {
        continue;
      }
      for (const AddressRange& range : units_.rangesOf(unit, child)) {
        if (range.begin <= address && address < range.end) return child;
      }
    }
    return {};
  }

  // Innermost first.
  std::vector<Die> functionsAt(Unit& unit, Address address) const {
    std::vector<Die> functions;
    for (Die scope = units_.functionAt(unit, address); scope;
         scope = innerScope(unit, scope, address)) {
      if (scope.isSubroutineDIE()) functions.push_back(scope);
    }
    std::ranges::reverse(functions);
    return functions;
  }

  mutable Units units_;
  mutable std::unordered_map<const Unit*, Lines> lines_;
};

}  // namespace
}  // namespace stackcheck::dwarf

namespace stackcheck {

std::shared_ptr<const LineMap> makeSourceMap(const Image& image) {
  return std::make_shared<dwarf::DwarfLineMap>(image);
}

}  // namespace stackcheck
