#pragma once

#include <set>

#include "checker/image/builder.h"
#include "linker/objects/layout.h"

namespace stackcheck::objects {

// What a reference to a symbol means, once sections have addresses.
struct SymbolValue {
  enum Kind : uint8_t { Function, Other, Missing, Discarded };
  // With the Thumb bit. 0 if it is weak and missing, or discarded.
  Address address = 0;
  Kind kind = Other;
  uint64_t size = 0;
};

class SymbolValues {
 public:
  SymbolValues(ImageBuilder& builder, const Layout& layout) : builder_(builder), layout_(layout) {}

  // Adds the definitions of this object that the link keeps.
  void addSymbols(const Object& object);
  SymbolValue valueOf(const Object& object, uint32_t index);
  // The weak symbols that were referred to, and that nothing defines.
  const std::set<std::string_view>& missing() const { return missing_; }

 private:
  ImageBuilder& builder_;
  const Layout& layout_;
  std::set<std::string_view> missing_;
};

}  // namespace stackcheck::objects
