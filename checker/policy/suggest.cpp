#include "checker/policy/suggest.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/JSON.h>

#include <algorithm>
#include <map>

#include "checker/policy/rules.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

// Past this, causes are too many to answer one by one, and reading their lines would be slow.
constexpr size_t kMostLocatedCauses = 1000;

// A TOML string that is also safe to print. `text` is valid UTF-8.
std::string quote(std::string_view text) {
  std::wstring characters;
  llvm::ConvertUTF8toWide(text, characters);
  std::string quoted = "\"";
  for (const wchar_t character : characters) {
    if (character == '"' || character == '\\') quoted += '\\';
    if (character >= ' ' && character <= '~') {
      quoted += static_cast<char>(character);
    } else {
      quoted += "\\U" + llvm::utohexstr(character, /*LowerCase=*/false, /*Width=*/8);
    }
  }
  return quoted + "\"";
}

std::string line(std::string_view key, std::string_view value) {
  return std::string(key) + " = " + quote(value) + "\n";
}

std::string question(std::string_view key) { return line(key, kUnanswered); }

class Suggester {
 public:
  Suggester(const Program& program, const SourceMap& sources, const FunctionNames& names,
            bool locate)
      : program_(program), sources_(sources), names_(names), locate_(locate) {
    for (const Stack& stack : program.stacks) {
      for (const Cause& cause : stack.causes) tasks_[{cause.address, cause.message}] = stack.entry;
    }
  }

  std::string ruleFor(const Cause& cause) {
    switch (cause.kind) {
      case CauseKind::Recursion:
        return "[[recursion]]\n" + line("function", nameOf(cause.function)) + question("depth");
      case CauseKind::Indirect:
        return "[[indirect]]\n" + siteOf(cause) + question("targets");
      case CauseKind::Dynamic:
        return functionRule(cause, "dynamic");
      case CauseKind::StackSwitch:
        return functionRule(cause, "switches_stack");
      case CauseKind::Task:
        return taskRule(cause);
      default:
        return functionRule(cause, "bound");
    }
  }

 private:
  // Causes come grouped by function.
  const std::string& nameOf(FunctionId id) {
    if (id != named_) {
      named_ = id;
      name_ = names_.uniqueName(id);
      indirectCalls_ = std::ranges::count_if(program_.functions[id].calls, &CallSite::indirect);
    }
    return name_;
  }

  std::string functionRule(const Cause& cause, std::string_view key) {
    const std::string& name = nameOf(cause.function);
    const bool byAddress = parseAddress(name) && name.size() < 18;  // TOML's integers are signed
    return "[[function]]\n" + (byAddress ? "address = " + name + "\n" : line("name", name)) +
           question(key);
  }

  // A rule for the whole function would also replace the targets of its other calls.
  std::string siteOf(const Cause& cause) {
    const std::string in = line("in", nameOf(cause.function));
    if (indirectCalls_ == 1) return in;
    const SourceLocation place = locate_ ? sources_.locate(cause.address) : SourceLocation();
    const auto sharesLine = [&](const CallSite& call) {
      return call.indirect() && call.address != cause.address &&
             sources_.locate(call.address).line == place.line;
    };
    const std::string_view file = baseName(place.file);
    if (!place || !llvm::json::isUTF8(file) ||
        std::ranges::any_of(program_.functions[cause.function].calls, sharesLine)) {
      return in + line("at", hex(cause.address));
    }
    return in + line("at", std::string(file) + ":" + std::to_string(place.line));
  }

  std::string taskRule(const Cause& cause) {
    const FunctionId entry = tasks_.at({cause.address, cause.message});
    if (entry != kNoFunction)
      return "[[stack]]\n" + line("entry", nameOf(entry)) + question("limit");
    return "[[stack]]\n" + line("created_in", nameOf(cause.function)) + question("entry") +
           question("limit");
  }

  const Program& program_;
  const SourceMap& sources_;
  const FunctionNames& names_;
  bool locate_;
  std::map<std::pair<Address, std::string_view>, FunctionId> tasks_;
  FunctionId named_ = kNoFunction;
  std::string name_;
  ptrdiff_t indirectCalls_ = 0;
};

}  // namespace

void suggestRules(const Program& program, const SourceMap& sources, const FunctionNames& names,
                  std::vector<Cause>& causes) {
  Suggester suggester(program, sources, names, causes.size() <= kMostLocatedCauses);
  for (Cause& cause : causes) {
    if (cause.rule.empty() && cause.function != kNoFunction) cause.rule = suggester.ruleFor(cause);
  }
}

}  // namespace stackcheck
