#include "checker/support/names.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Demangle/Demangle.h>

#include <algorithm>
#include <optional>

#include "checker/support/text.h"

namespace stackcheck {
namespace {

using llvm::StringRef;

// The demangler recurses as deeply as a symbol is long.
constexpr size_t kLongestDemangled = 8192;

bool isNumber(StringRef text) { return !text.empty() && std::ranges::all_of(text, llvm::isDigit); }

// The character that rustc's legacy mangling writes as $code$.
std::optional<char> rustEscape(StringRef code) {
  unsigned value = llvm::StringSwitch<unsigned>(code)
                       .Case("SP", '@')
                       .Case("BP", '*')
                       .Case("RF", '&')
                       .Case("LT", '<')
                       .Case("GT", '>')
                       .Case("LP", '(')
                       .Case("RP", ')')
                       .Case("C", ',')
                       .Default(0);
  if (code.consume_front("u") && code.getAsInteger(16, value)) return std::nullopt;
  if (value == 0 || value > 0x7e) return std::nullopt;
  return static_cast<char>(value);
}

// rustc's legacy mangling is a C++ nested name with escapes, whose last part is a hash.
std::string finishLegacyRust(std::string name) {
  constexpr size_t kHashDigits = 16;
  const auto [path, hash] = StringRef(name).rsplit("::h");
  if (hash.size() != kHashDigits || !std::ranges::all_of(hash, llvm::isHexDigit)) return name;
  std::string result;
  for (StringRef rest = path; !rest.empty();) {
    if (rest.starts_with("_$") && (result.empty() || result.back() == ':')) rest = rest.substr(1);
    const auto [code, after] = rest.substr(1).split('$');
    if (const auto escaped = rest[0] == '$' ? rustEscape(code) : std::nullopt) {
      result += *escaped;
      rest = after;
    } else if (rest.consume_front("..")) {
      result += "::";
    } else {
      result += rest[0];
      rest = rest.substr(1);
    }
  }
  return result;
}

std::string demangleUncloned(std::string_view symbol, bool withParameters) {
  std::string name;
  if (symbol.size() > kLongestDemangled ||
      !llvm::nonMicrosoftDemangle(symbol, name, /*CanHaveLeadingDot=*/false, withParameters)) {
    return std::string(symbol);
  }
  return finishLegacyRust(std::move(name));
}

// Replaces what lies deeper than `levels` template argument lists with "...".
std::string foldArguments(StringRef name, int levels) {
  std::string result;
  std::string open;  // per open bracket: 't' for arguments, 'q' for Rust's <T as Trait>
  int depth = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    const StringRef before = name.take_front(i);
    const bool bracket =
        (name[i] == '<' || name[i] == '>') && !before.ends_with("-") &&
        !before.ends_with("operator") &&
        !(before.drop_back(i == 0 ? 0 : 1).ends_with("operator") && before.back() == name[i]);
    if (bracket && name[i] == '>' && !open.empty()) {
      if (open.back() == 't') --depth;
      open.pop_back();
    }
    if (depth <= levels) result += name[i];
    if (bracket && name[i] == '<') {
      open += i == 0 ? 'q' : 't';
      if (i != 0 && ++depth == levels + 1) result += "...";
    }
  }
  return result;
}

}  // namespace

std::string_view withoutCloneSuffix(std::string_view symbol) {
  while (true) {
    auto [stem, word] = StringRef(symbol).rsplit('.');
    const bool numbered = isNumber(word);
    // A bare number renames a static function, but belongs to a Go name such as main.init.0.
    if (numbered && !stem.empty() && !stem.contains('.')) return symbol.substr(0, stem.size());
    if (numbered) std::tie(stem, word) = stem.rsplit('.');
    const bool clone = llvm::StringSwitch<bool>(word)
                           .Cases({"cold", "localalias"}, true)
                           .Cases({"constprop", "isra", "part", "lto_priv", "llvm", "clone",
                                   "__uniq", "specialized"},
                                  numbered)
                           .Default(false);
    if (!clone || stem.empty()) return symbol;
    symbol = symbol.substr(0, stem.size());
  }
}

std::string demangle(std::string_view symbol) {
  const std::string_view stem = withoutCloneSuffix(symbol);
  return demangleUncloned(stem, /*withParameters=*/true).append(symbol.substr(stem.size()));
}

std::string qualifiedName(std::string_view symbol) {
  return demangleUncloned(withoutCloneSuffix(symbol), /*withParameters=*/false);
}

std::string shortName(std::string_view symbol, size_t width) {
  if (std::string full = printable(demangle(symbol)); full.size() <= width) return full;
  std::string name = printable(qualifiedName(symbol));
  for (const std::string_view noise : {"(anonymous namespace)::", "__cxx11::", "[abi:cxx11]"}) {
    for (size_t at = name.find(noise); at != std::string::npos; at = name.find(noise, at)) {
      name.erase(at, noise.size());
    }
  }
  constexpr int kMostLevels = 3;
  std::string folded = name;
  for (int levels = kMostLevels; levels >= 0 && folded.size() > width; --levels) {
    folded = foldArguments(name, levels);
  }
  return shortened(folded, width);
}

NearNames::NearNames(std::string_view typed) : typed_(StringRef(typed).lower()) {}

void NearNames::consider(std::string_view symbol) {
  constexpr size_t kMostNames = 3;
  constexpr size_t kShortestPart = 3;
  std::string name = qualifiedName(symbol);
  const std::string lower = StringRef(name).lower();
  const StringRef last = StringRef(lower).substr(lower.find_last_of(":.") + 1);
  const auto mostEdits = static_cast<unsigned>(std::min<size_t>(typed_.size() / 4 + 1, 4));
  const auto edits = [&](StringRef text) {
    return text.edit_distance(typed_, /*AllowReplacements=*/true, mostEdits);
  };
  size_t distance = std::min(edits(lower), edits(last));
  if (distance > mostEdits) {
    if (typed_.size() < kShortestPart || !StringRef(lower).contains(typed_)) return;
    distance = mostEdits + lower.size() - typed_.size();
  }
  nearest_.emplace(distance, std::move(name));
  if (nearest_.size() > kMostNames) nearest_.erase(std::prev(nearest_.end()));
}

std::string NearNames::hint() const {
  constexpr size_t kLongestName = 100;
  std::vector<std::string> names;
  for (const auto& [distance, name] : nearest_) {
    names.push_back('"' + shortened(name, kLongestName) + '"');
  }
  return names.empty() ? "" : "; did you mean " + llvm::join(names, " or ") + "?";
}

}  // namespace stackcheck
