#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "checker/image/target.h"
#include "checker/model/program.h"
#include "checker/model/source_map.h"

namespace stackcheck {

// Finds the functions that a user's name stands for. Each index is built on first use, after which
// the program's functions must keep their names and places.
class FunctionNames {
 public:
  struct Match {
    std::vector<FunctionId> functions;  // sorted
    // They are different functions, not clones of one, and the name is no pattern.
    bool ambiguous = false;
  };

  FunctionNames(const Program& program, const SourceMap& sources, Machine machine)
      : program_(program), sources_(sources), machine_(machine) {}

  // `name` is a symbol, a demangled name, file.c:name, an address or /a pattern/. Throws
  // InputError, with no place, for a bad pattern.
  Match find(std::string_view name) const;
  // The same as seen from one source file, which can't name another file's static functions.
  Match findFrom(std::string_view unit, std::string_view name) const;
  // Every function with this symbol, and their clones.
  std::vector<FunctionId> findSymbol(std::string_view name) const;
  // The most readable name for which find() gives this function and no other but its clones.
  std::string uniqueName(FunctionId function) const;
  // Says why a match that is empty or ambiguous won't do.
  std::string complaint(std::string_view name, const Match& match) const;

 private:
  Match findPlain(std::string_view name) const;

  std::vector<FunctionId> findDemangled(std::string_view name) const;
  std::vector<FunctionId> findPattern(std::string_view pattern) const;
  const std::vector<FunctionId>& family(std::string_view symbol) const;
  bool definedIn(FunctionId function, std::string_view file) const;
  Match judge(std::vector<FunctionId> functions) const;

  const Program& program_;
  const SourceMap& sources_;
  Machine machine_;
  // By symbol with no clone suffix.
  mutable std::unordered_map<std::string_view, std::vector<FunctionId>> families_;
  // By demangled name, with and without parameters.
  mutable std::optional<std::unordered_map<std::string, std::vector<FunctionId>>> demangled_;
};

// Reads "0x4f0".
std::optional<Address> parseAddress(std::string_view text);

}  // namespace stackcheck
