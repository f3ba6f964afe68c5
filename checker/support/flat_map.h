#pragma once

#include <llvm/ADT/DenseMap.h>

#include <cstdint>

namespace stackcheck {

// A hash map from any 64-bit number. DenseMap alone reserves two keys, which input could name.
template <typename T>
class FlatMap {
 public:
  const T* find(uint64_t key) const {
    const auto found = map_.find({key, true});
    return found == map_.end() ? nullptr : &found->second;
  }
  // The entry for the key, and whether it was made now.
  std::pair<T&, bool> insert(uint64_t key, T value) {
    const auto [entry, added] = map_.try_emplace({key, true}, std::move(value));
    return {entry->second, added};
  }
  void clear() { map_.clear(); }

 private:
  using Key = std::pair<uint64_t, bool>;
  struct KeyInfo {
    static Key getEmptyKey() { return {0, false}; }
    static Key getTombstoneKey() { return {1, false}; }
    static unsigned getHashValue(Key key) { return (key.first * 0x9e3779b97f4a7c15) >> 32; }
    static bool isEqual(Key a, Key b) { return a == b; }
  };
  llvm::DenseMap<Key, T, KeyInfo> map_;
};

}  // namespace stackcheck
