#include "checker/policy/rule_reader.h"

#include <set>

#include "checker/policy/expression.h"
#include "checker/support/error.h"

namespace stackcheck {

std::string RuleReader::placeOf(const Rule& rule, uint32_t line) {
  return rule.file + ":" + std::to_string(line);
}

void RuleReader::fail(const Rule& rule, const Term& term, std::string cause) {
  if (term.line != rule.line) cause += " (in the rule at line " + std::to_string(rule.line) + ")";
  throw InputError(placeOf(rule, term.line), cause);
}

std::string RuleReader::join(const std::vector<Term>& terms, std::string_view separator) {
  std::string text;
  for (const Term& term : terms) text.append(text.empty() ? "" : separator).append(term.text);
  return text;
}

void RuleReader::assume(const Rule& rule, const std::string& statement) {
  // A library's reason says it all, and better than the symbols inside that library would.
  if (rule.origin == Rule::Library) return program_.assume(rule.file + ": " + rule.reason);
  program_.assumptions.push_back(placeOf(rule, rule.line) + ": " + statement +
                                 (rule.reason.empty() ? "" : " (" + rule.reason + ")"));
}

FunctionNames::Match RuleReader::lookUp(const Rule& rule, const Term& name) const {
  if (rule.origin == Rule::Library && !name.text.starts_with("/")) {
    return {names_.findSymbol(name.text)};
  }
  try {
    return rule.origin == Rule::Marker ? names_.findFrom(rule.unit, name.text)
                                       : names_.find(name.text);
  } catch (const InputError& error) {
    fail(rule, name, error.what());
  }
}

// The linker may discard a marker's function, and the compiler may inline it.
void RuleReader::reportNoMatch(const Rule& rule, const Term& term, const std::string& cause) {
  if (rule.origin == Rule::Marker) {
    program_.notes.push_back(placeOf(rule, rule.line) + ": " + cause + " for this marker.");
  } else if (!rule.optional) {
    fail(rule, term, cause);
  }
}

RuleReader::Functions RuleReader::find(const Rule& rule, const Term& name) {
  FunctionNames::Match match = lookUp(rule, name);
  if (match.functions.empty() && rule.origin == Rule::Marker) {
    reportNoMatch(rule, name, "the program has no function " + name.text);
  } else if (match.functions.empty() && !rule.optional) {
    fail(rule, name, names_.complaint(name.text, match));
  }
  if (match.ambiguous) {
    fail(rule, name, names_.complaint(name.text, match));
  }
  return std::move(match.functions);
}

RuleReader::Functions RuleReader::find(const Rule& rule, const std::vector<Term>& names) {
  std::set<FunctionId> all;
  for (const Term& name : names) {
    for (const FunctionId id : find(rule, name)) all.insert(id);
  }
  return {all.begin(), all.end()};
}

Bytes RuleReader::number(const Rule& rule, const Term& term) const {
  try {
    return evaluate(term.text, image_);
  } catch (const InputError& error) {
    fail(rule, term, error.what());
  }
}

Bytes RuleReader::count(const Rule& rule, const Term& term) const {
  const Bytes value = number(rule, term);
  if (value == 0) fail(rule, term, "the count must be at least 1");
  return value;
}

}  // namespace stackcheck
