#include "checker/policy/markers.h"

#include <llvm/ADT/StringExtras.h>

#include <array>

#include "checker/support/error.h"

namespace stackcheck {
namespace {

enum Field : uint8_t { kVersion, kKind, kFile, kLine, kUnit, kFunction, kValue, kFieldCount };
using Record = std::array<llvm::StringRef, kFieldCount>;

bool addRule(const Record& record, Policy& policy) {
  Rule rule{.origin = Rule::Marker, .file = record[kFile].str(), .unit = record[kUnit].str()};
  if (record[kLine].getAsInteger(10, rule.line)) return false;
  const Term function{record[kFunction].str(), rule.line};
  const Term value{record[kValue].str(), rule.line};
  if (record[kKind] == "limit") {
    policy.stacks.push_back({rule, function, {}, value});
  } else if (record[kKind] == "recursion") {
    policy.recursions.push_back({rule, function, value});
  } else if (record[kKind] == "targets") {
    std::vector<Term> targets;
    for (const llvm::StringRef name : llvm::split(record[kValue], ',')) {
      if (!name.trim().empty()) targets.push_back({name.trim().str(), rule.line});
    }
    policy.indirects.push_back({rule, function, {}, targets});
  } else if (record[kKind] == "dynamic") {
    policy.functions.push_back({rule, function, value});
  } else if (record[kKind] == "bound") {
    policy.functions.push_back({rule, function, {}, value});
  } else if (record[kKind] == "checks") {
    policy.functions.push_back({rule, function, {}, {}, /*checksStack=*/true});
  } else {
    return false;
  }
  return true;
}

}  // namespace

void readMarkers(std::string_view section, const std::string& path, Policy& policy) {
  const auto fail = [&](const std::string& cause) {
    throw InputError(path, "section " + std::string(kMarkerSection) + " " + cause);
  };
  // A linker may pad between the records of two objects.
  for (llvm::StringRef rest = section; !(rest = rest.ltrim('\0')).empty();) {
    Record record;
    for (llvm::StringRef& field : record) {
      if (!rest.contains('\0')) fail("is cut short");
      std::tie(field, rest) = rest.split('\0');
      if (record[kVersion] != "1") fail("has a marker of another version of stackcheck.h");
    }
    if (!addRule(record, policy)) fail("has a marker that can't be read");
  }
}

}  // namespace stackcheck
