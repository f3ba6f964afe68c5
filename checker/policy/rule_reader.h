#pragma once

#include <string>
#include <vector>

#include "checker/image/image.h"
#include "checker/model/program.h"
#include "checker/policy/function_names.h"
#include "checker/policy/rules.h"

namespace stackcheck {

// Turns the terms of rules into functions and numbers. Its errors give the rule's line.
class RuleReader {
 public:
  RuleReader(const Image& image, const FunctionNames& names, Program& program)
      : image_(image), names_(names), program_(program) {}

 protected:
  using Functions = std::vector<FunctionId>;

  static std::string placeOf(const Rule& rule, uint32_t line);
  static std::string join(const std::vector<Term>& terms, std::string_view separator);
  [[noreturn]] static void fail(const Rule& rule, const Term& term, std::string cause);

  FunctionNames::Match lookUp(const Rule& rule, const Term& name) const;
  // The result is sorted, and empty only if the rule may match nothing.
  Functions find(const Rule& rule, const Term& name);
  Functions find(const Rule& rule, const std::vector<Term>& names);
  Bytes number(const Rule& rule, const Term& term) const;
  // A number above 0.
  Bytes count(const Rule& rule, const Term& term) const;

  void assume(const Rule& rule, const std::string& statement);
  void reportNoMatch(const Rule& rule, const Term& term, const std::string& cause);

  const Image& image_;
  const FunctionNames& names_;
  Program& program_;
};

}  // namespace stackcheck
