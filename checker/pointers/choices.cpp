#include "checker/pointers/choices.h"

#include <algorithm>

namespace stackcheck {
namespace {

constexpr size_t kMostChoices = 8;
constexpr int kMostVisits = 24;

class Chooser {
 public:
  explicit Chooser(const Trace& trace) : trace_(trace) {}

  Choices of(const Value& value) {
    if (value.stride == 0) return value.isStack() ? Choices{} : Choices{value.low};
    const Definition* definition = trace_.definitionOf(value);
    return definition != nullptr && ++visits_ < kMostVisits ? of(*definition) : Choices{};
  }

  Choices of(const Definition& definition) {
    Choices all;
    bool known = true;
    const auto include = [&](const Value& input) {
      const Choices some = known ? of(input) : Choices{};
      known = !some.empty() && add(some, all);
    };
    if (definition.kind == Definition::Merge) {
      trace_.forEachInput(definition, include);
    } else if (definition.kind == Definition::Operation && definition.op == OpKind::Select) {
      include(definition.a);
      include(definition.b);
    } else if (definition.kind == Definition::Operation) {
      return combine(definition);
    }
    return known ? all : Choices{};
  }

 private:
  static bool add(const Choices& some, Choices& all) {
    for (const int64_t each : some) {
      if (!std::ranges::contains(all, each)) all.push_back(each);
    }
    return all.size() <= kMostChoices;
  }

  const Definition* madeBy(const Value& value) const {
    return value.stride != 0 ? trace_.definitionOf(value) : nullptr;
  }

  // The result of a comparison is opaque.
  bool isFlag(const Value& value) const {
    return madeBy(value) != nullptr && madeBy(value)->kind == Definition::Opaque;
  }

  bool isMask(const Value& value) const {
    const Definition* made = madeBy(value);
    if (made == nullptr || made->kind != Definition::Operation) return isFlag(value);
    return made->op == OpKind::ShiftRightSigned ||
           (made->op == OpKind::Subtract && isFlag(made->b)) ||
           (made->op == OpKind::Add && isFlag(made->a));
  }

  Choices operand(const Definition& user, const Value& value) {
    if (user.op == OpKind::And && isMask(value)) return {0, -1};
    if (user.op == OpKind::ShiftLeft && isFlag(value)) return {0, 1};
    return of(value);
  }

  Choices combine(const Definition& operation) {
    constexpr std::array kFollowed{OpKind::Add, OpKind::Subtract, OpKind::And,
                                   OpKind::Or,  OpKind::Xor,      OpKind::ShiftLeft};
    const Choices left = std::ranges::contains(kFollowed, operation.op)
                             ? operand(operation, operation.a)
                             : Choices{};
    const Choices right = left.empty() ? Choices{} : operand(operation, operation.b);
    Choices all;
    for (const int64_t a : left) {
      for (const int64_t b : right) {
        const Range result = compute(operation.op, Range::of(a), Range::of(b), operation.size);
        if (!result.exact() || !add({result.low}, all)) return {};
      }
    }
    return all;
  }

  const Trace& trace_;
  int visits_ = 0;
};

}  // namespace

Choices choicesOf(const Trace& trace, const Value& value) { return Chooser(trace).of(value); }

Choices choicesOf(const Trace& trace, const Definition& definition) {
  return Chooser(trace).of(definition);
}

}  // namespace stackcheck
