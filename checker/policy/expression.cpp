#include "checker/policy/expression.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include "checker/support/error.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

constexpr unsigned kMostParentheses = 64;

// Wide enough that no step on two checked operands overflows.
using Wide = __int128;

class Evaluator {
 public:
  Evaluator(std::string_view text, const Image& image) : text_(text), rest_(text), image_(image) {}

  Bytes whole() {
    const Wide value = shift();
    if (!rest_.trim().empty()) fail("has a stray \"" + rest_.trim().str() + "\"");
    if (value < 0) fail("is negative");
    if (value >= kMostBytes) fail("is too large");
    return static_cast<Bytes>(value);
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError("\"" + std::string(text_) + "\" " + cause);
  }

  bool take(llvm::StringRef token) {
    rest_ = rest_.ltrim();
    return rest_.consume_front(token);
  }

  Wide checked(Wide value) const {
    if (value > kMostBytes || value < -kMostBytes) fail("is too large");
    return value;
  }

  Wide shift() {
    Wide value = sum();
    while (take("<<")) {
      const Wide bits = sum();
      if (bits < 0 || bits > 62) fail("shifts too far");
      value = checked(value * (Wide{1} << bits));
    }
    return value;
  }

  Wide sum() {
    for (Wide value = product();;) {
      if (take("+")) {
        value += product();
      } else if (take("-")) {
        value -= product();
      } else {
        return checked(value);
      }
    }
  }

  Wide product() {
    for (Wide value = operand();;) {
      if (take("*")) {
        value = checked(checked(value) * checked(operand()));
      } else if (take("/")) {
        const Wide divisor = operand();
        if (divisor == 0) fail("divides by zero");
        value /= divisor;
      } else {
        return value;
      }
    }
  }

  Wide operand() {
    if (!take("(")) return word();
    if (++depth_ > kMostParentheses) fail("has too many parentheses");
    const Wide value = shift();
    --depth_;
    if (!take(")")) fail("lacks a \")\"");
    return value;
  }

  Wide word() {
    const llvm::StringRef word = rest_.take_while(
        [](char c) { return llvm::isAlnum(c) || c == '_' || c == '.' || c == '$'; });
    rest_ = rest_.drop_front(word.size());
    if (word.empty()) fail("lacks a number or a symbol");
    if (llvm::isDigit(word.front())) {
      // Markers spell numbers as C does.
      if (const auto size = parseSize(word.rtrim("uUlL"))) return *size;
      throw InputError(notASize(word));
    }
    const Symbol* symbol = image_.symbolNamed(word);
    if (!symbol || symbol->kind == SymbolKind::Import) {
      throw InputError("no symbol is named \"" + word.str() + "\"");
    }
    return symbol->address;
  }

  std::string_view text_;
  llvm::StringRef rest_;
  const Image& image_;
  unsigned depth_ = 0;
};

}  // namespace

Bytes evaluate(std::string_view expression, const Image& image) {
  if (const auto size = parseSize(expression)) return *size;
  return Evaluator(expression, image).whole();
}

}  // namespace stackcheck
