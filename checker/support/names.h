// From symbols to the names that people use. The results may hold any bytes: see printable().
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace stackcheck {

// "parse.constprop.0.isra.0" gives "parse".
std::string_view withoutCloneSuffix(std::string_view symbol);

// A C++ or Rust symbol in full, "ns::f(int) const", with any clone suffix kept at its end. Other
// symbols come back as they are.
std::string demangle(std::string_view symbol);

// The same with no return type, parameters or clone suffix: "ns::f".
std::string qualifiedName(std::string_view symbol);

// A printable name of at most `width` bytes, which drops the least telling parts first: parameters,
// then template arguments from the inside out, then the middle.
std::string shortName(std::string_view symbol, size_t width = 60);

// Gathers the few names that a mistyped one is most likely to mean.
class NearNames {
 public:
  explicit NearNames(std::string_view typed);
  void consider(std::string_view symbol);
  // `; did you mean "a" or "b"?`, or nothing.
  std::string hint() const;

 private:
  std::string typed_;
  std::set<std::pair<size_t, std::string>> nearest_;
};

}  // namespace stackcheck
