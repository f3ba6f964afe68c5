// Programs built by hand, so that every figure in a report can be worked out on paper.
#pragma once

#include <functional>
#include <string>

#include "checker/report/formats.h"

namespace stackcheck::test {

// Function i is at 0x100 * (i + 1) and on line 10 * (i + 1); its calls follow, one a line.
class Sample : public SourceMap {
 public:
  Sample() { program.name = "fw.elf"; }

  FunctionId function(const std::string& name, Bytes frame);
  // A call made with the whole frame in use.
  CallSite& call(FunctionId caller, FunctionId callee);
  void callThrough(FunctionId caller, const std::vector<FunctionId>& targets);
  Stack& stack(FunctionId entry, std::optional<Bytes> limit);
  FunctionId named(std::string_view name) const;

  // Solves the program, and gives each cause `rule`.
  Subject solved();
  std::string render(const std::function<void(Output&, const Subject&)>& write);
  std::string text(Length length = Length::OneScreen);

  SourceLocation locate(Address address) const override;

  Program program;
  Result result;
  std::string file = "/src/work.c";
  std::string rule = "[[recursion]]\nfunction = \"print_value\"\ndepth = \"?\"\n";
};

// A main stack with handlers that fits, a task that is over, and one that recurses.
Sample firmware();
// The same, with `text` in every name, path and message.
Sample firmwareNamed(const std::string& text);
std::string written(const Writer& write);

}  // namespace stackcheck::test
