// The compilation units of every module, and the functions in them, found by address.
#pragma once

#include <llvm/DebugInfo/DWARF/DWARFContext.h>

#include <deque>

#include "checker/image/dwarf/range_index.h"

namespace stackcheck::dwarf {

using Die = llvm::DWARFDie;
// Scopes and types nested deeper than this are treated as unknown.
inline constexpr int kMostNesting = 200;

struct Unit {
  llvm::DWARFUnit* dwarf = nullptr;
  Address bias = 0;
  std::optional<RangeIndex<Die>> functions;
};

class Units {
 public:
  explicit Units(const Image& image);

  unsigned wordSize() const { return wordSize_; }
  // LLVM could only half open some unit, and would crash on its location lists.
  bool damaged() const { return damaged_; }
  std::deque<Unit>& all();
  Unit* unitAt(Address address);
  // The out-of-line function whose code holds this address.
  Die functionAt(Unit& unit, Address address) const;
  std::vector<AddressRange> rangesOf(const Unit& unit, Die die) const;
  // Where a range of the file is in the image. Nothing if it is empty or its code was discarded.
  std::optional<AddressRange> place(const Unit& unit, uint64_t begin, uint64_t end) const;

 private:
  void open(const Module& module);
  void indexUnits();

  unsigned wordSize_;
  Address codeMask_;
  std::vector<Module> modules_;
  std::vector<std::shared_ptr<const void>> storage_;
  // Linkers move discarded code to address 0. These are empty unless a function really is there.
  std::vector<std::string_view> namesAtZero_;
  std::vector<Address> functionEnds_;

  bool opened_ = false;
  bool damaged_ = false;
  std::vector<std::unique_ptr<llvm::DWARFContext>> contexts_;
  std::deque<Unit> units_;
  std::optional<RangeIndex<Unit*>> index_;
};

inline void ignoreError(llvm::Error error) { llvm::consumeError(std::move(error)); }

}  // namespace stackcheck::dwarf
