// The default report. It is laid out with ever smaller allowances until it fits one screen.
#include <llvm/Support/raw_ostream.h>

#include <algorithm>
#include <array>

#include "checker/report/fold.h"
#include "checker/report/formats.h"
#include "checker/report/text_parts.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

constexpr size_t kScreenRows = 50;

// The most of each thing that a report shows.
struct Allowance {
  size_t rows = kNoMost;
  size_t failures = kNoMost;
  // Chains of stacks that fit, shown if none fails.
  size_t passes = kNoMost;
  size_t steps = kNoMost;
  size_t shares = kNoMost;
  CauseStyle causes;
  size_t remarks = kNoMost;
  size_t remarkWidth = kNoMost;
};

constexpr std::array<Allowance, 6> kAllowances = {{
    {20, 6, 3, 24, 12, {20, 2, 10}, 10, 400},
    {14, 4, 3, 16, 8, {12, 2, 10}, 4, 300},
    {12, 3, 2, 16, 6, {8, 1, 10}, 2, 200},
    {10, 2, 1, 14, 5, {6, 1, 8}, 2, 200},
    {8, 1, 1, 12, 4, {4, 1, 8}, 1, 200},
    {4, 1, 1, 5, 1, {1, 1, 4}, 1, 90},
}};

bool fails(Verdict verdict) { return verdict >= Verdict::Unproven; }

class TextReport {
 public:
  TextReport(const Subject& subject, const std::vector<size_t>& order, const Allowance& allowance,
             bool coloured)
      : subject_(subject),
        order_(order),
        allowance_(allowance),
        page_(coloured),
        causeShown_(subject.result.causes.size()) {}

  Page layOut() && {
    constexpr size_t kLongestTitle = 200;
    page_.line(shortened(subject_.program.name, kLongestTitle) + ": " + subject_.summary());
    addRemarks(subject_.program.notes, "", "note");
    page_.gap();
    if (order_.empty()) {
      page_.line("No stack was found. Name one with --entry NAME=BYTES.");
    } else {
      addTable();
      addDetails();
    }
    addAssumptions();
    addAdvice();
    return std::move(page_);
  }

 private:
  const StackResult& judged(size_t stack) const { return subject_.result.stacks[stack]; }

  // How many of `count` things to show. Saying "1 more" would save no line.
  size_t take(size_t count, size_t most) {
    if (count == 0 || count - 1 <= most) return count;
    cut_ = true;
    return most;
  }

  void addRemarks(const std::vector<std::string>& remarks, const std::string& indent,
                  const std::string& noun) {
    const size_t shown = take(remarks.size(), allowance_.remarks);
    for (size_t i = 0; i < shown; ++i) {
      page_.line(indent + shortened(remarks[i], allowance_.remarkWidth));
    }
    if (shown < remarks.size()) {
      page_.line(indent + "... and " + counted(remarks.size() - shown, "more " + noun));
    }
  }

  void addAssumptions() {
    if (subject_.program.assumptions.empty()) return;
    page_.gap();
    page_.line("Assumed:");
    addRemarks(subject_.program.assumptions, "  ", "assumption");
  }

  Row tableRow(size_t index) const {
    const StackResult& stack = judged(index);
    const std::optional<Bytes>& limit = subject_.program.stacks[index].limit;
    const bool measured = stack.verdict != Verdict::Unproven;
    return {{subject_.stackName(index)},
            {measured ? atLeast(stack.known, stack.bounded) : "?"},
            {limit ? std::to_string(*limit) : "-"},
            {!limit     ? "-"
             : measured ? std::to_string(*subject_.room(index))
                        : "?"},
            verdictCell(stack.verdict)};
  }

  void addTable() {
    std::vector<Row> rows = {{{"STACK"}, {"BOUND"}, {"LIMIT"}, {"FREE"}}};
    for (Cell& cell : rows.front()) cell.colour = Colour::Dim;
    const size_t shown = take(order_.size(), allowance_.rows);
    for (size_t i = 0; i < shown; ++i) rows.push_back(tableRow(order_[i]));
    page_.table(rows, "lrrrl");
    if (shown == order_.size()) return;

    constexpr std::array kWords = {" that fit", " with no limit", " unproven", " over"};
    std::array<size_t, kWords.size()> counts = {};
    for (size_t i = shown; i < order_.size(); ++i) {
      ++counts[static_cast<size_t>(judged(order_[i]).verdict)];
    }
    std::vector<std::string> parts;
    for (size_t i = counts.size(); i-- > 0;) {
      if (counts[i] != 0) parts.push_back(std::to_string(counts[i]) + kWords[i]);
    }
    page_.line("... and " + listed(parts, parts.size()));
  }

  void addDetails() {
    if (!fails(subject_.result.verdict)) {
      for (size_t i = 0; i < std::min(order_.size(), allowance_.passes); ++i) addUse(order_[i]);
      return;
    }
    // Chains and causes are counted apart, so that neither crowds the other out.
    size_t chains = 0;
    size_t explained = 0;
    for (const size_t stack : order_) {
      if (judged(stack).verdict == Verdict::Over && allowed(chains)) addUse(stack);
      if (hasNewCause(stack) && allowed(explained)) addNewCauses(stack);
    }
  }

  bool allowed(size_t& shown) {
    cut_ |= shown >= allowance_.failures;
    return shown++ < allowance_.failures;
  }

  void addUse(size_t index) {
    const StackResult& stack = judged(index);
    const bool over = stack.verdict == Verdict::Over;
    const ChainStyle style = {.mostSteps = allowance_.steps, .markOutOf = over ? stack.known : 0};
    page_.gap();
    page_.line(subject_.stackSentence(index) + ":", Colour::Bold);
    if (std::ranges::all_of(stack.shares,
                            [](const Share& share) { return share.handler == kNoFunction; })) {
      addSteps(stack.chain, style);
    } else {
      addThreadAndHandlers(index, style);
    }
    if (over) addReturningChain(page_, subject_, stack, sideSteps());
  }

  size_t sideSteps() const { return std::max<size_t>(3, allowance_.steps / 2); }

  void addSteps(std::span<const Step> chain, const ChainStyle& style) {
    cut_ |= chain.size() > style.mostSteps;
    addChain(page_, subject_, chain, style);
  }

  void addThreadAndHandlers(size_t index, const ChainStyle& style) {
    const auto pieces = piecesOf(judged(index).chain);
    const size_t threads = subject_.program.stacks[index].entry != kNoFunction;
    if (threads > 0) addSteps(pieces.front(), style);
    addShares(foldShares(judged(index).shares));
    if (style.markOutOf == 0 || pieces.size() <= threads) return;
    const auto deepest = std::ranges::max(std::span(pieces).subspan(threads), {}, totalBytes);
    // Less than a tenth of the stack is no place to look for savings.
    if (totalBytes(deepest) < style.markOutOf / 10) return;
    page_.line("  The deepest of them:");
    addSteps(deepest, {.mostSteps = sideSteps(), .markOutOf = style.markOutOf});
  }

  void addShares(const std::vector<HandlerShare>& shares) {
    Bytes total = 0;
    for (const Share& share : shares) total = addBytes(total, share.counted ? share.known : 0);
    page_.line("  Handlers add " + counted(total, "byte") + ", with what is saved on entry:");

    const size_t shown = take(shares.size(), allowance_.shares);
    std::vector<Row> rows;
    for (const HandlerShare& share : std::span(shares).first(shown)) {
      const std::string bytes = atLeast(share.known, share.bounded);
      const Step step = {.function = share.handler, .label = "saved state"};
      rows.push_back({{share.counted ? bytes : "(" + bytes + ")"},
                      {subject_.stepName(step) +
                       (share.vectors > 1 ? " (" + counted(share.vectors, "vector") + ")" : "")},
                      {place(subject_.locate(step)), Colour::Dim},
                      {share.counted ? "" : "not nested with the others", Colour::Dim}});
      if (share.counted) total -= share.known;
    }
    if (shown < shares.size()) {
      rows.push_back(
          {{std::to_string(total)}, {"... " + counted(shares.size() - shown, "more handler")}});
    }
    page_.table(rows, "rlll", /*indent=*/2);
  }

  bool hasNewCause(size_t stack) const {
    return std::ranges::any_of(judged(stack).causes, [&](uint32_t i) { return !causeShown_[i]; });
  }

  void addNewCauses(size_t stack) {
    std::vector<uint32_t> causes;
    for (const uint32_t cause : judged(stack).causes) {
      if (!causeShown_[cause]) causes.push_back(cause);
      causeShown_[cause] = true;
    }
    cut_ |= causes.size() > allowance_.causes.mostCauses;
    const bool shared = causes.size() < judged(stack).causes.size();
    page_.gap();
    addCauses(page_, subject_,
              subject_.stackName(stack) + " has no bound" + (shared ? " as above, and also" : ""),
              causes, allowance_.causes);
    if (judged(stack).verdict == Verdict::Unproven && judged(stack).known > 0) {
      page_.line("  Its known calls take " + counted(judged(stack).known, "byte") + ".",
                 Colour::Dim);
    }
  }

  void addAdvice() {
    const auto unlimited = [](const Stack& stack) { return !stack.limit; };
    std::vector<std::string> advice;
    if (std::ranges::any_of(subject_.program.stacks, unlimited)) {
      advice.emplace_back(
          "Where no limit was found, give one with --limit BYTES or a [[stack]] rule.");
    }
    if (subject_.result.causes.size() > 1) {
      advice.emplace_back("`stackcheck init` prints the rule for every cause.");
    }
    if (cut_) advice.emplace_back("--all shows what was left out.");
    if (!advice.empty()) page_.gap();
    for (const std::string& line : advice) page_.line(line, Colour::Dim);
  }

  const Subject& subject_;
  const std::vector<size_t>& order_;
  const Allowance& allowance_;
  Page page_;
  std::vector<bool> causeShown_;
  bool cut_ = false;
};

}  // namespace

void writeText(Output& out, const Subject& subject, Length length) {
  const std::vector<size_t> order = subject.stacksWorstFirst();
  const auto layOut = [&](const Allowance& allowance) {
    return TextReport(subject, order, allowance, out.has_colors()).layOut();
  };
  Page page = layOut(length == Length::Whole ? Allowance{} : kAllowances.front());
  for (const Allowance& smaller : std::span(kAllowances).subspan(1)) {
    if (length == Length::Whole || page.height() <= kScreenRows) break;
    page = layOut(smaller);
  }
  out << page.text();
}

}  // namespace stackcheck
