#pragma once

#include <algorithm>
#include <vector>

#include "checker/image/debug_info.h"

namespace stackcheck::dwarf {

// Finds the value whose range holds an address. A range that lies inside another is dropped.
template <class Value>
class RangeIndex {
 public:
  struct Entry {
    AddressRange range;
    Value value;
  };

  explicit RangeIndex(std::vector<Entry> entries) {
    std::ranges::stable_sort(entries, {}, beginOf);
    for (const Entry& entry : entries) {
      if (entries_.empty() || entry.range.end > entries_.back().range.end) {
        entries_.push_back(entry);
      }
    }
  }

  const Entry* find(Address address) const {
    const auto after = std::ranges::upper_bound(entries_, address, {}, beginOf);
    return after != entries_.begin() && address < after[-1].range.end ? &after[-1] : nullptr;
  }

 private:
  static Address beginOf(const Entry& entry) { return entry.range.begin; }

  std::vector<Entry> entries_;
};

}  // namespace stackcheck::dwarf
