#include "checker/script/script.h"

#include <llvm/ADT/CachedHashString.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringExtras.h>
#include <re2/re2.h>

#include <algorithm>

#include "checker/support/error.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

using llvm::StringRef;

std::string quoted(StringRef word) {
  constexpr size_t kLongest = 60;
  if (word.empty()) return "the end of the statement";
  return "'" + word.take_front(kLongest).str() + (word.size() > kLongest ? "...'" : "'");
}

class Parser {
 public:
  explicit Parser(Script& script) : script_(script) {}

  void parse(StringRef text) {
    if (StringRef(script_.file).ends_with(".go")) text = tableInGoSource(text);
    while (!text.empty()) {
      ++line_;
      std::tie(rest_, text) = text.split('\n');
      parseLine(text);
    }
    if (script_.cases.empty()) {
      throw InputError(script_.file, "no cases: each begins with a line such as 'start 16'");
    }
    endCase();
  }

 private:
  // A use of a name, which may come before its definition.
  struct Use {
    StringRef name;
    uint32_t line = 0;
  };

  [[noreturn]] void fail(const std::string& cause) const { failAt(line_, cause); }
  [[noreturn]] void failAt(uint32_t line, const std::string& cause) const {
    throw InputError(script_.file + ":" + std::to_string(line), cause);
  }
  ScriptCase& current() { return script_.cases.back(); }

  StringRef tableInGoSource(StringRef source) {
    const auto [before, after] = source.split("tests = `");
    line_ = static_cast<uint32_t>(before.count('\n'));
    return after.split('`').first;
  }

  // Empty at the end of a statement.
  StringRef nextWord() {
    rest_ = rest_.drop_while(llvm::isSpace);
    const StringRef word =
        rest_.take_until([](char c) { return llvm::isSpace(c) || c == ';' || c == '#'; });
    rest_ = rest_.drop_front(word.size());
    return word;
  }

  void parseLine(StringRef following) {
    bool first = true;
    do {
      const StringRef word = nextWord();
      if (first && word == "start") beginCase(following);
      if (!word.empty()) parseStatement(word);
      first = false;
    } while (rest_.consume_front(";"));
  }

  void parseStatement(StringRef word) {
    if (script_.cases.empty()) fail("a case must begin with 'start', not " + quoted(word));
    if (word == "REJECT") {
      if (current().reject) fail("a second REJECT in one case");
      current().reject = architectures();
    } else if (word == "LIMIT") {
      parseLimit();
    } else if (word == "BOUND") {
      parseBound();
    } else if (word == "MESSAGE") {
      parseMessage();
    } else {
      parseFunction(word);
    }
  }

  StringRef name(StringRef word) const {
    if (word.empty() || !llvm::all_of(word, [](char c) { return llvm::isAlnum(c) || c == '_'; })) {
      fail("expected the name of a function, not " + quoted(word));
    }
    return word;
  }

  Bytes size(StringRef word, StringRef after) const {
    const std::optional<Bytes> bytes = parseSize(word);
    if (!bytes) fail("expected a size after " + quoted(after) + ", not " + quoted(word));
    return *bytes;
  }

  ArchitectureList architectures() {
    ArchitectureList list;
    for (StringRef word = nextWord(); !word.empty(); word = nextWord()) {
      list.named.push_back(findGoArchitecture(word));
      if (list.named.back() == nullptr) fail(unknownArchitecture(word));
    }
    return list;
  }

  void parseFunction(StringRef first) {
    ScriptCase& into = current();
    ScriptFunction function{name(first), size(nextWord(), first), line_,
                            static_cast<uint32_t>(into.calls.size())};
    StringRef word = nextWord();
    function.nosplit = word == "nosplit";
    for (word = function.nosplit ? nextWord() : word; !word.empty(); word = nextWord()) {
      if (word != "call" && word != "tail" && word != "callind") {
        fail("expected 'call', 'callind' or 'tail', not " + quoted(word));
      }
      callees_.push_back({word == "callind" ? "" : name(nextWord()), line_});
      into.calls.push_back({.tail = word == "tail"});
      ++function.callCount;
    }
    into.functions.push_back(function);
  }

  void parseLimit() {
    if (current().limit) fail("a second LIMIT in one case");
    current().limit = size(nextWord(), "LIMIT");
    if (const StringRef extra = nextWord(); !extra.empty()) {
      fail("expected nothing after the limit, not " + quoted(extra));
    }
  }

  void parseBound() {
    bounded_.push_back({name(nextWord()), line_});
    ExpectedBound& expected = current().bounds.emplace_back();
    const StringRef word = nextWord();
    if (word != "none") expected.bound = size(word, bounded_.back().name);
    expected.architectures = architectures();
  }

  // The pattern is the rest of the line, so that it may hold ';' and '#'.
  void parseMessage() {
    const StringRef pattern = std::exchange(rest_, "").trim();
    if (!current().reject) fail("MESSAGE must follow a REJECT");
    if (pattern.empty()) fail("expected a pattern after MESSAGE");
    auto compiled = std::make_shared<const RE2>(pattern.str(), RE2::Quiet);
    if (!compiled->ok()) fail("bad pattern: " + compiled->error());
    current().messages.push_back(std::move(compiled));
  }

  void beginCase(StringRef following) {
    if (!script_.cases.empty()) endCase();
    // Generated cases run to a million lines, where fresh memory is most of the cost.
    const size_t lines = following.take_front(following.find("start")).count('\n') + 2;
    script_.cases.emplace_back().functions.reserve(lines);
    current().calls.reserve(lines);
    callees_.reserve(lines);
  }

  void endCase() {
    ScriptCase& ended = current();
    llvm::DenseMap<llvm::CachedHashStringRef, FunctionId> ids(ended.functions.size());
    for (const ScriptFunction& function : ended.functions) {
      const auto [found, added] =
          ids.try_emplace(llvm::CachedHashStringRef(function.name), ids.size());
      if (added) continue;
      failAt(function.line, "function " + quoted(function.name) + " is already defined on line " +
                                std::to_string(ended.functions[found->second].line));
    }
    const auto resolve = [&](const Use& use) {
      const auto found = ids.find(llvm::CachedHashStringRef(use.name));
      if (found == ids.end()) failAt(use.line, "undefined function " + quoted(use.name));
      return found->second;
    };
    for (auto&& [call, use] : llvm::zip(ended.calls, callees_)) {
      if (!use.name.empty()) call.target = resolve(use);
    }
    for (auto&& [bound, use] : llvm::zip(ended.bounds, bounded_)) bound.function = resolve(use);
    callees_.clear();
    bounded_.clear();
  }

  Script& script_;
  uint32_t line_ = 0;
  StringRef rest_;
  std::vector<Use> callees_;
  std::vector<Use> bounded_;
};

}  // namespace

bool ArchitectureList::holdsOn(const GoArchitecture& architecture) const {
  return named.empty() || std::ranges::find(named, &architecture) != named.end();
}

Script parseScript(const std::string& file, std::string text) {
  // A lone CR ends a line too, or a comment would swallow what an editor shows below it.
  std::ranges::replace(text, '\r', '\n');
  Script script{file, std::make_shared<const std::string>(std::move(text))};
  Parser(script).parse(*script.text);
  return script;
}

}  // namespace stackcheck
