// Text and Markdown are the same sections, with names quoted and tables drawn in their own ways.
#include "checker/report/diff.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/raw_ostream.h>

#include "checker/report/text_parts.h"
#include "checker/support/names.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

struct Section {
  std::string heading;
  Row header;
  std::vector<Row> rows;
  std::string_view alignment;
};

using Quote = std::string (*)(const std::string&);

Cell growthCell(Bytes growth) {
  if (growth == 0) return {"0"};
  return {(growth > 0 ? "+" : "") + std::to_string(growth),
          growth > 0 ? Colour::Red : Colour::Green};
}

std::string orUnknown(std::optional<Bytes> bytes) { return bytes ? std::to_string(*bytes) : "?"; }

std::string fromTo(const std::string& before, const std::string& after) {
  return before == after ? after : before + " -> " + after;
}

class Sections {
 public:
  Sections(const Comparison& comparison, const DiffStyle& style, Quote quote)
      : comparison_(comparison), style_(style), quote_(quote) {}

  std::vector<Section> build() const {
    constexpr size_t kMostExplained = 3;
    std::vector<Section> sections = {stackTable()};
    size_t explained = 0;
    for (const StackChange& change : comparison_.stacks) {
      if (change.contributions.empty() && change.newCauses.empty()) continue;
      if (explained++ < most(kMostExplained)) sections.push_back(explanation(change));
    }
    if (!comparison_.frames.empty()) sections.push_back(frameTable());
    if (style_.mostGrowth) sections.push_back({gateSentence(*style_.mostGrowth)});
    return sections;
  }

 private:
  size_t most(size_t usual) const { return style_.length == Length::Whole ? kNoMost : usual; }
  std::string name(const std::string& symbol) const { return quote_(shortName(symbol)); }

  template <class Item, class MakeRow>
  void addRows(Section& section, const std::vector<Item>& items, size_t usual, size_t nameColumn,
               const MakeRow& makeRow) const {
    const size_t shown = items.size() - 1 <= most(usual) ? items.size() : most(usual);
    for (size_t i = 0; i < std::min(shown, items.size()); ++i) {
      section.rows.push_back(makeRow(items[i]));
    }
    if (shown >= items.size()) return;
    section.rows.emplace_back(nameColumn)
        .push_back({"... and " + std::to_string(items.size() - shown) + " more"});
  }

  Row stackRow(const StackChange& change) const {
    const auto bound = [](const std::optional<StackChange::Side>& side) {
      return side ? atLeast(side->known, side->bounded) : "-";
    };
    const auto limit = [](const StackChange::Side& side) {
      return side.limit ? std::to_string(*side.limit) : "-";
    };
    const auto verdict = [](const StackChange::Side& side) {
      return verdictCell(side.verdict).text;
    };
    const StackChange::Side& before = change.before ? *change.before : *change.after;
    const StackChange::Side& after = change.after ? *change.after : before;
    Cell growth = before.bounded && after.bounded ? growthCell(change.growth()) : Cell{"?"};
    if (!change.before || !change.after) growth = {change.after ? "added" : "removed"};
    return {{name(change.name)},
            {bound(change.before)},
            {bound(change.after)},
            growth,
            {fromTo(limit(before), limit(after))},
            {fromTo(verdict(before), verdict(after)), verdictCell(after.verdict).colour}};
  }

  Section stackTable() const {
    constexpr size_t kMostRows = 10;
    const auto changed = std::ssize(comparison_.stacks);
    const auto total = changed + static_cast<int64_t>(comparison_.unchangedStacks);
    Section section = {quote_(printable(comparison_.oldName)) + " -> " +
                           quote_(printable(comparison_.newName)) + ": " + std::to_string(changed) +
                           " of " + counted(total, "stack") + " changed.",
                       {{"STACK"}, {"OLD"}, {"NEW"}, {"CHANGE"}, {"LIMIT"}, {""}},
                       {},
                       "lrrrrl"};
    addRows(section, comparison_.stacks, kMostRows, 0,
            [&](const StackChange& change) { return stackRow(change); });
    return section;
  }

  std::string reason(const Contribution& part) const {
    switch (part.reason) {
      case Contribution::Resized:
        return fromTo(std::to_string(part.before), std::to_string(part.after));
      case Contribution::NewCall:
        return "new call from " + name(part.caller);
      case Contribution::Joined:
        return "now on the worst chain";
      default:
        return "no longer on the worst chain";
    }
  }

  // A new call is the news, however small its own frame. Then come the largest changes either way.
  static std::vector<Contribution> mostTellingFirst(std::vector<Contribution> parts) {
    std::ranges::stable_sort(parts, std::greater(), [](const Contribution& part) {
      return std::pair(part.reason == Contribution::NewCall, std::abs(part.growth()));
    });
    return parts;
  }

  Section explanation(const StackChange& change) const {
    constexpr size_t kMostParts = 6;
    constexpr size_t kMostCauses = 3;
    const Bytes growth = change.growth();
    const std::string moved =
        (growth > 0 ? " grew by " : " shrank by ") + counted(std::abs(growth), "byte") + ":";
    Section section = {name(change.name), {}, {}, "rll"};
    if (change.before->bounded && change.after->bounded) {
      section.heading += moved;
    } else {
      section.heading += change.after->bounded ? " now has a bound" : " has no bound";
      section.heading += growth == 0 ? ":" : ". Its deepest known chain" + moved;
    }
    const std::vector<Contribution> parts = mostTellingFirst(change.contributions);
    addRows(section, parts, kMostParts, 1, [&](const Contribution& part) {
      return Row{growthCell(part.growth()), {name(part.name)}, {reason(part)}};
    });
    if (section.rows.size() < parts.size()) {
      Bytes rest = 0;
      for (size_t i = kMostParts; i < parts.size(); ++i) rest = addBytes(rest, parts[i].growth());
      section.rows.back().front() = growthCell(rest);
    }
    addRows(section, change.newCauses, kMostCauses, 1, [&](const std::string& sentence) {
      return Row{{"?", Colour::Yellow}, {"new cause"}, {quote_(sentence)}};
    });
    return section;
  }

  Section frameTable() const {
    constexpr size_t kMostRows = 6;
    Section section = {"Frames that changed, on any chain:", {}, {}, "rll"};
    addRows(section, comparison_.frames, kMostRows, 1, [&](const FrameChange& change) {
      return Row{change.before && change.after ? growthCell(change.growth()) : Cell{"?"},
                 {name(change.name)},
                 {fromTo(orUnknown(change.before), orUnknown(change.after))}};
    });
    return section;
  }

  std::string gateSentence(Bytes mostGrowth) const {
    constexpr size_t kMostNames = 3;
    std::vector<std::string> names;
    size_t count = 0;
    for (const StackChange& change : comparison_.stacks) {
      if (change.exceeds(mostGrowth) && count++ < kMostNames) names.push_back(name(change.name));
    }
    const std::string threshold = counted(mostGrowth, "byte");
    if (count == 0) return "No stack grew by more than " + threshold + ".";
    return "FAILED: " + listed(names, count) + " grew by more than " + threshold +
           " or gained a cause.";
  }

  const Comparison& comparison_;
  const DiffStyle& style_;
  Quote quote_;
};

// Nothing is markup inside a code span, but a table's bars are found first.
std::string codeSpan(const std::string& text) {
  std::string fence = "`";
  while (text.find(fence) != std::string::npos) fence += '`';
  const std::string pad = fence.size() > 1 ? " " : "";
  std::string span = fence + pad;
  for (const char c : text) span += c == '|' ? "\\|" : std::string(1, c);
  return span + pad + fence;
}

void writeMarkdownRow(Output& out, const Row& row, size_t columns) {
  for (size_t i = 0; i < columns; ++i) out << "| " << (i < row.size() ? row[i].text : "") << ' ';
  out << "|\n";
}

}  // namespace

void writeDiffText(Output& out, const Comparison& comparison, const DiffStyle& style) {
  Page page(out.has_colors());
  const Quote plain = [](const std::string& text) { return text; };
  for (Section& section : Sections(comparison, style, plain).build()) {
    page.gap();
    page.line(section.heading, Colour::Bold);
    if (section.rows.empty()) continue;
    if (!section.header.empty()) {
      page.gap();
      section.rows.insert(section.rows.begin(), section.header);
    }
    page.table(section.rows, section.alignment, section.header.empty() ? 2 : 0);
  }
  out << page.text();
}

void writeDiffMarkdown(Output& out, const Comparison& comparison, const DiffStyle& style) {
  const Row partsHeader = {{"BYTES"}, {"FUNCTION"}};
  llvm::ListSeparator gap("\n");
  for (const Section& section : Sections(comparison, style, codeSpan).build()) {
    out << gap << section.heading << '\n';
    if (section.rows.empty()) continue;
    out << '\n';
    writeMarkdownRow(out, section.header.empty() ? partsHeader : section.header,
                     section.alignment.size());
    for (const char side : section.alignment) out << (side == 'r' ? "|--:" : "|---");
    out << "|\n";
    for (const Row& row : section.rows) writeMarkdownRow(out, row, section.alignment.size());
  }
}

}  // namespace stackcheck
