#include "checker/policy/function_names.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/JSON.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "checker/policy/rules.h"
#include "checker/support/error.h"
#include "checker/support/names.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

// Telling apart more functions of one name than this by their files would take quadratic time.
constexpr size_t kMostNamesakes = 64;
constexpr size_t kMostSuggestions = 4;

template <typename Visit>
void forEachSymbol(const Program& program, Visit visit) {
  for (FunctionId id = 0; id < program.functions.size(); ++id) {
    visit(program.functions[id].name, id);
    for (const std::string& alias : program.functions[id].aliases) visit(alias, id);
  }
}

void addOnce(std::vector<FunctionId>& list, FunctionId id) {
  if (list.empty() || list.back() != id) list.push_back(id);
}

bool isPattern(std::string_view name) {
  return name.size() > 2 && name.front() == '/' && name.back() == '/';
}

bool endsWithPath(llvm::StringRef path, llvm::StringRef tail) {
  tail.consume_front("./");
  return path.consume_back(tail) && (path.empty() || path.back() == '/' || path.back() == '\\');
}

// LTO gives every local symbol a made-up file.
bool namesASource(llvm::StringRef file) {
  return file.contains('.') && !file.ends_with(".o") && !file.starts_with("<");
}

// GCC's LTO numbers the static functions that share a name. Clones keep the number.
llvm::StringRef privateNumber(llvm::StringRef symbol) {
  return symbol.split(".lto_priv.").second.split('.').first;
}

// The colon of "file.c:name", which is no half of a "::".
size_t findFileColon(std::string_view name) {
  const size_t colon = name.find(':');
  return colon == name.find("::") ? std::string_view::npos : colon;
}

}  // namespace

std::optional<Address> parseAddress(std::string_view text) {
  llvm::StringRef digits = text;
  Address address = 0;
  if (!digits.consume_front_insensitive("0x") || digits.getAsInteger(16, address)) return {};
  return address;
}

const std::vector<FunctionId>& FunctionNames::family(std::string_view symbol) const {
  static const std::vector<FunctionId> kNone;
  if (families_.empty()) {
    families_.reserve(program_.functions.size());
    forEachSymbol(program_, [&](std::string_view name, FunctionId id) {
      addOnce(families_[withoutCloneSuffix(name)], id);
    });
  }
  const auto found = families_.find(withoutCloneSuffix(symbol));
  return found == families_.end() ? kNone : found->second;
}

std::vector<FunctionId> FunctionNames::findSymbol(std::string_view name) const {
  std::vector<FunctionId> found = family(name);
  if (name == withoutCloneSuffix(name)) return found;
  const auto isNameOrClone = [&](llvm::StringRef symbol) {
    return symbol.consume_front(name) && (symbol.empty() || symbol.front() == '.');
  };
  std::erase_if(found, [&](FunctionId id) {
    const Function& function = program_.functions[id];
    return !isNameOrClone(function.name) && llvm::none_of(function.aliases, isNameOrClone);
  });
  return found;
}

std::vector<FunctionId> FunctionNames::findDemangled(std::string_view name) const {
  if (!demangled_) {
    demangled_.emplace();
    forEachSymbol(program_, [&](std::string_view symbol, FunctionId id) {
      symbol = withoutCloneSuffix(symbol);
      std::string full = demangle(symbol);
      if (full == symbol) return;
      addOnce((*demangled_)[std::move(full)], id);
      addOnce((*demangled_)[qualifiedName(symbol)], id);
    });
  }
  const auto found = demangled_->find(std::string(name));
  return found == demangled_->end() ? std::vector<FunctionId>() : found->second;
}

std::vector<FunctionId> FunctionNames::findPattern(std::string_view pattern) const {
  const RE2 expression(std::string(pattern.substr(1, pattern.size() - 2)), RE2::Quiet);
  if (!expression.ok()) {
    throw InputError("bad pattern " + std::string(pattern) + ": " + expression.error());
  }
  const auto matches = [&](std::string_view name) {
    return RE2::PartialMatch(re2::StringPiece(name.data(), name.size()), expression);
  };
  std::vector<FunctionId> found;
  forEachSymbol(program_, [&](std::string_view symbol, FunctionId id) {
    const std::string_view original = withoutCloneSuffix(symbol);
    if (matches(symbol) || (original != symbol && matches(original))) addOnce(found, id);
  });
  findDemangled("");
  for (const auto& [name, functions] : *demangled_) {
    if (matches(name)) llvm::append_range(found, functions);
  }
  llvm::sort(found);
  found.erase(llvm::unique(found), found.end());
  return found;
}

bool FunctionNames::definedIn(FunctionId id, std::string_view file) const {
  const Function& function = program_.functions[id];
  if (endsWithPath(function.file, file)) return true;
  // The outermost frame is the function's own, whatever was inlined at its first instruction.
  const std::vector<SourceLocation> frames = sources_.inlinedAt(function.address);
  if (frames.empty()) return !function.file.empty() && endsWithPath(file, function.file);
  return endsWithPath(frames.back().file, file);
}

FunctionNames::Match FunctionNames::judge(std::vector<FunctionId> functions) const {
  if (functions.size() < 2) return {std::move(functions)};
  std::set<std::string_view> symbols, files, numbers;
  std::set<std::string> originals;
  for (const FunctionId id : functions) {
    const Function& function = program_.functions[id];
    symbols.insert(function.name);
    // A constructor's variants have one demangled name.
    originals.insert(demangle(withoutCloneSuffix(function.name)));
    if (namesASource(function.file)) files.insert(function.file);
    if (const auto number = privateNumber(function.name); !number.empty()) numbers.insert(number);
  }
  const bool ambiguous = symbols.size() < functions.size() || originals.size() > 1 ||
                         files.size() > 1 || numbers.size() > 1;
  return {std::move(functions), ambiguous};
}

FunctionNames::Match FunctionNames::findPlain(std::string_view name) const {
  if (isPattern(name)) return {findPattern(name)};
  std::vector<FunctionId> found = findSymbol(name);
  return judge(found.empty() ? findDemangled(name) : std::move(found));
}

FunctionNames::Match FunctionNames::find(std::string_view name) const {
  if (const auto address = parseAddress(name)) {
    const FunctionId id =
        program_.functionAt(machine_ == Machine::Arm ? *address & ~1ull : *address);
    if (id != kNoFunction) return {{id}};
  }
  const size_t colon = findFileColon(name);
  if (colon == std::string_view::npos || isPattern(name) || !family(name).empty()) {
    return findPlain(name);
  }
  const std::string_view bare = name.substr(colon + 1);
  std::vector<FunctionId> found = findPlain(bare).functions;
  std::erase_if(found, [&](FunctionId id) { return !definedIn(id, name.substr(0, colon)); });
  if (found.empty()) return findPlain(name);  // "f[abi:cxx11]"
  return isPattern(bare) ? Match{std::move(found)} : judge(std::move(found));
}

FunctionNames::Match FunctionNames::findFrom(std::string_view unit, std::string_view name) const {
  Match match = findPlain(name);
  if (isPattern(name)) return match;
  const auto isLocalHere = [&](FunctionId id) {
    return baseName(program_.functions[id].file) == baseName(unit);
  };
  const auto isLocalElsewhere = [&](FunctionId id) {
    return namesASource(program_.functions[id].file) && !isLocalHere(id);
  };
  // An assembler names no file, so its symbols seem to belong to the object linked before.
  if (!unit.ends_with(".S") && llvm::all_of(match.functions, isLocalElsewhere)) return {};
  if (!match.ambiguous) return match;
  std::vector<FunctionId> here = match.functions;
  std::erase_if(here,
                [&](FunctionId id) { return !isLocalHere(id) && !definedIn(id, baseName(unit)); });
  std::erase_if(match.functions, isLocalElsewhere);
  return judge(here.empty() ? std::move(match.functions) : std::move(here));
}

std::string FunctionNames::uniqueName(FunctionId id) const {
  const Function& function = program_.functions[id];
  const auto works = [&](const std::string& name) {
    if (name.empty() || name == kUnanswered || isPattern(name) || !llvm::json::isUTF8(name)) {
      return false;
    }
    const Match match = find(name);
    return !match.ambiguous && std::ranges::binary_search(match.functions, id);
  };
  if (family(function.name).size() <= kMostNamesakes) {
    const std::string original(withoutCloneSuffix(function.name));
    if (works(original)) return original;
    const std::string file =
        namesASource(function.file) ? function.file : sources_.locate(function.address).file;
    const std::string placed = std::string(baseName(file)) + ":" + original;
    if (!file.empty() && works(placed)) return placed;
    if (works(function.name)) return function.name;
  }
  return hex(function.address);
}

std::string FunctionNames::complaint(std::string_view name, const Match& match) const {
  const std::string quoted = "\"" + std::string(name) + "\"";
  if (match.functions.empty()) {
    NearNames near(name);
    forEachSymbol(program_, [&](std::string_view symbol, FunctionId) { near.consider(symbol); });
    return "no function matches " + quoted + near.hint();
  }
  std::string text = quoted + " is ambiguous; write one of";
  for (size_t i = 0; i < std::min(match.functions.size(), kMostSuggestions); ++i) {
    text += (i == 0 ? " \"" : ", \"") + uniqueName(match.functions[i]) + "\"";
  }
  return text + ", or a /pattern/ for all " + std::to_string(match.functions.size());
}

}  // namespace stackcheck
