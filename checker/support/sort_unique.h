#pragma once

#include <algorithm>

namespace stackcheck {

template <typename List>
void sortUnique(List& list) {
  std::ranges::sort(list);
  list.erase(std::ranges::unique(list).begin(), list.end());
}

}  // namespace stackcheck
