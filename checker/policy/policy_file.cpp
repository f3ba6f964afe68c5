// Reads the policy language's TOML. This is the only file that includes toml++.
#include <algorithm>

#include "checker/model/units.h"
#include "checker/policy/rules.h"
#include "checker/policy/toml.h"
#include "checker/support/error.h"

namespace stackcheck {
namespace {

constexpr int64_t kVersion = 1;
// toml++ recurses once for each part of a dotted key, with no limit of its own.
constexpr size_t kMostDots = 2000;

using Keys = std::initializer_list<std::string_view>;

uint32_t lineOf(const toml::node& node) { return node.source().begin.line; }

[[noreturn]] void fail(const Rule& rule, uint32_t line, const std::string& cause) {
  throw InputError(rule.file + ":" + std::to_string(line), cause);
}

// One table of the file, read key by key.
class Table {
 public:
  Table(const toml::table& table, const Rule& common, std::string title)
      : table_(table), common_(common), title_(std::move(title)) {}

  void allow(Keys keys, Keys more = {}) const {
    for (const auto& [key, value] : table_) {
      if (std::ranges::count(keys, key.str()) + std::ranges::count(more, key.str()) > 0) continue;
      std::string known;
      for (const auto& list : {keys, more}) {
        for (const auto name : list) known.append(known.empty() ? "" : ", ").append(name);
      }
      fail(common_, key.source().begin.line,
           "unknown key \"" + std::string(key.str()) + "\"; " + title_ + " takes " + known);
    }
  }

  template <typename Kind>
  Kind startRule(Keys keys) const {
    allow(keys, {"optional", "reason"});
    Kind rule{{common_}};
    rule.line = lineOf(table_);
    rule.optional |= flag("optional");
    if (const toml::node* reason = table_.get("reason")) {
      if (!reason->is_string()) mustBe(*reason, "reason", "text in quotes");
      rule.reason = reason->as_string()->get();
    }
    return rule;
  }

  void needAny(Keys keys) const {
    std::string list;
    for (const auto key : keys) {
      if (table_.contains(key)) return;
      list.append(list.empty() ? "" : " or ").append(key);
    }
    fail(common_, lineOf(table_), title_ + " needs " + list);
  }

  void exclude(std::string_view one, std::string_view other) const {
    if (!table_.contains(one) || !table_.contains(other)) return;
    fail(common_, lineOf(table_),
         title_ + " takes " + std::string(one) + " or " + std::string(other) + ", not both");
  }

  bool flag(std::string_view key) const {
    const toml::node* node = answer(key);
    if (node && !node->is_boolean()) mustBe(*node, key, "true or false");
    return node && node->as_boolean()->get();
  }

  std::optional<Term> text(std::string_view key) const {
    const toml::node* node = answer(key);
    return node ? std::optional(textOf(*node, key)) : std::nullopt;
  }

  Term requiredText(std::string_view key) const {
    needAny({key});
    return textOf(*table_.get(key), key);
  }

  // A number, or an expression in quotes.
  std::optional<Term> number(std::string_view key) const {
    const toml::node* node = answer(key);
    if (!node || node->is_string()) return text(key);
    return Term{std::to_string(integerOf(*node, key)), lineOf(*node)};
  }

  // A name, or a bare number that is an address.
  std::optional<Term> place(std::string_view key) const {
    const toml::node* node = answer(key);
    if (!node || node->is_string()) return text(key);
    return Term{hex(integerOf(*node, key)), lineOf(*node)};
  }

  std::optional<std::vector<Term>> names(std::string_view key) const {
    const toml::node* node = answer(key);
    return node ? std::optional(namesOf(*node, key, "a list of names")) : std::nullopt;
  }

  std::vector<std::vector<Term>> listsOfNames(std::string_view key) const {
    constexpr std::string_view kShape = "a list of lists of names";
    std::vector<std::vector<Term>> lists;
    const toml::node* node = answer(key);
    if (!node) return lists;
    if (!node->is_array()) mustBe(*node, key, kShape);
    for (const toml::node& list : *node->as_array()) lists.push_back(namesOf(list, key, kShape));
    return lists;
  }

  template <typename Kind>
  std::vector<Kind> rules(std::string_view key, Kind (*read)(const Table&)) const {
    std::vector<Kind> rules;
    const toml::node* node = table_.get(key);
    if (!node) return rules;
    const std::string title = "[[" + std::string(key) + "]]";
    if (!node->is_array()) mustBe(*node, key, "written " + title);
    for (const toml::node& element : *node->as_array()) {
      if (!element.is_table()) mustBe(element, key, "written " + title);
      rules.push_back(read(Table(*element.as_table(), common_, title)));
    }
    return rules;
  }

  std::optional<Table> section(std::string_view key) const {
    const toml::node* node = table_.get(key);
    if (!node) return std::nullopt;
    const std::string title = "[" + std::string(key) + "]";
    if (!node->is_table()) mustBe(*node, key, "written " + title);
    return Table(*node->as_table(), common_, title);
  }

 private:
  [[noreturn]] void mustBe(const toml::node& node, std::string_view key,
                           std::string_view shape) const {
    fail(common_, lineOf(node), std::string(key) + " must be " + std::string(shape));
  }

  const toml::node* answer(std::string_view key) const {
    const toml::node* node = table_.get(key);
    return node && node->is_string() && node->as_string()->get() == kUnanswered ? nullptr : node;
  }

  Term textOf(const toml::node& node, std::string_view key) const {
    if (!node.is_string() || node.as_string()->get().empty()) mustBe(node, key, "text in quotes");
    return {node.as_string()->get(), lineOf(node)};
  }

  int64_t integerOf(const toml::node& node, std::string_view key) const {
    if (!node.is_integer() || node.as_integer()->get() < 0) {
      mustBe(node, key, "a whole number that isn't negative");
    }
    return node.as_integer()->get();
  }

  std::vector<Term> namesOf(const toml::node& node, std::string_view key,
                            std::string_view shape) const {
    if (!node.is_array()) mustBe(node, key, shape);
    std::vector<Term> names;
    for (const toml::node& element : *node.as_array()) {
      if (!element.is_string()) mustBe(element, key, shape);
      names.push_back(textOf(element, key));
    }
    return names;
  }

  const toml::table& table_;
  const Rule& common_;
  std::string title_;
};

StackRule readStack(const Table& table) {
  auto rule =
      table.startRule<StackRule>({"entry", "name", "limit", "context", "interrupts", "created_in"});
  rule.entry = table.requiredText("entry");
  if (const auto name = table.text("name")) rule.name = name->text;
  rule.limit = table.number("limit");
  rule.context = table.number("context");
  rule.createdIn = table.text("created_in");
  rule.interrupts = table.flag("interrupts");
  return rule;
}

RecursionRule readRecursion(const Table& table) {
  auto rule = table.startRule<RecursionRule>({"function", "depth"});
  rule.function = table.requiredText("function");
  table.needAny({"depth"});
  rule.depth = table.number("depth");
  return rule;
}

IndirectRule readIndirect(const Table& table) {
  auto rule = table.startRule<IndirectRule>({"in", "at", "targets"});
  table.needAny({"in", "at"});
  table.needAny({"targets"});
  rule.at = table.place("at");
  rule.in = rule.at ? table.text("in") : table.requiredText("in");
  rule.targets = table.names("targets");
  return rule;
}

FunctionRule readFunction(const Table& table) {
  auto rule = table.startRule<FunctionRule>(
      {"name", "address", "dynamic", "bound", "checks_stack", "switches_stack"});
  table.needAny({"name", "address"});
  table.exclude("name", "address");
  table.needAny({"dynamic", "bound", "checks_stack", "switches_stack"});
  table.exclude("dynamic", "bound");
  const auto address = table.place("address");
  rule.name = address ? *address : table.requiredText("name");
  rule.dynamic = table.number("dynamic");
  rule.bound = table.number("bound");
  rule.checksStack = table.flag("checks_stack");
  rule.switchesStack = table.flag("switches_stack");
  return rule;
}

NeverRule readNever(const Table& table) {
  auto rule = table.startRule<NeverRule>({"chain"});
  table.needAny({"chain"});
  const auto chain = table.names("chain");
  if (chain && chain->size() < 2) fail(rule, rule.line, "a chain needs a caller and a callee");
  if (chain) rule.chain = *chain;
  return rule;
}

InterruptRule readInterrupts(const Table& table) {
  auto rule = table.startRule<InterruptRule>({"levels", "handlers", "nesting"});
  rule.levels = table.listsOfNames("levels");
  rule.handlers = table.names("handlers");
  rule.nesting = table.number("nesting");
  return rule;
}

toml::table parseToml(std::string_view text, const Rule& common) {
  uint32_t line = 1;
  size_t dots = 0;
  for (const char c : text) {
    if (c == '\n') ++line;
    if (c == '\n') dots = 0;
    if (c == '.' && ++dots > kMostDots) fail(common, line, "more than 2000 dots in a line");
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail(common, error.source().begin.line, "not TOML: " + std::string(error.description()));
  }
}

}  // namespace

Policy parsePolicy(std::string_view text, const Rule& common) {
  const toml::table document = parseToml(text, common);
  const Table file(document, common, "a policy");
  if (const auto version = file.number("version");
      version && version->text != std::to_string(kVersion)) {
    fail(common, version->line, "this stackcheck reads version " + std::to_string(kVersion));
  }
  file.allow({"stack", "recursion", "indirect", "function", "never", "interrupts", "version"});
  Policy policy;
  policy.stacks = file.rules("stack", readStack);
  policy.recursions = file.rules("recursion", readRecursion);
  policy.indirects = file.rules("indirect", readIndirect);
  policy.functions = file.rules("function", readFunction);
  policy.nevers = file.rules("never", readNever);
  if (const auto section = file.section("interrupts")) policy.interrupts = readInterrupts(*section);
  return policy;
}

}  // namespace stackcheck
