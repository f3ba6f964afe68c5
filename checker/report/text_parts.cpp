#include "checker/report/text_parts.h"

#include <llvm/ADT/StringExtras.h>

#include <array>
#include <cmath>
#include <set>

#include "checker/report/fold.h"
#include "checker/support/names.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

std::string callNote(const CallSite* call) {
  if (call == nullptr) return "";
  if (call->onNewStack) return "on a new stack";
  if (call->indirect()) return "calls a pointer";
  return call->tail ? "tail call" : "";
}

void markLargest(std::vector<Row>& rows, const Chain& chain, Bytes total) {
  constexpr size_t kMostMarks = 3;
  constexpr long kLeastPercent = 10;
  for (const size_t at : largestSteps(chain, kMostMarks)) {
    const long percent =
        std::lround(100 * static_cast<double>(chain[at].bytes) / static_cast<double>(total));
    if (percent < kLeastPercent) break;
    rows[at][0].colour = rows[at][1].colour = Colour::Bold;
    rows[at].push_back({"<- " + std::to_string(percent) + "%", Colour::Red});
  }
}

// One sentence for causes that differ only in their place.
std::string locatedSentence(const Subject& subject, std::span<const uint32_t> alike) {
  const Cause& first = subject.result.causes[alike.front()];
  std::string where = subject.placeOf(first);
  if (alike.size() > 1) {
    where += (where.empty() ? "" : ", and ") + counted(std::ssize(alike) - 1, "more place");
  }
  return subject.causeSentence(first) + (where.empty() ? "" : " (" + where + ")") + ".";
}

size_t countAlike(const Subject& subject, std::span<const uint32_t> causes) {
  const Cause& first = subject.result.causes[causes.front()];
  const auto differs = [&](uint32_t index) {
    const Cause& cause = subject.result.causes[index];
    return cause.function != first.function || cause.message != first.message;
  };
  return std::ranges::find_if(causes, differs) - causes.begin();
}

void addCycle(Page& page, const Subject& subject, const Cause& cause, const std::string& indent) {
  constexpr size_t kMostMembers = 6;
  if (cause.cycle.size() < 2) return;
  std::string text = indent + "The cycle: ";
  for (size_t i = 0; i < std::min(cause.cycle.size(), kMostMembers); ++i) {
    text += subject.functionName(cause.cycle[i]) + " -> ";
  }
  if (cause.cycle.size() > kMostMembers) {
    text += "(" + std::to_string(cause.cycle.size() - kMostMembers) + " more) -> ";
  }
  page.line(text + subject.functionName(cause.cycle.front()));
}

std::string_view question(CauseKind kind) {
  switch (kind) {
    case CauseKind::Recursion:
      return "State the most levels";
    case CauseKind::Indirect:
      return "State its targets";
    case CauseKind::Dynamic:
      return "State the most that it allocates";
    case CauseKind::StackSwitch:
      return "If it is done with this stack, say so";
    case CauseKind::Task:
      return "State what runs";
    default:
      return "State the most stack that it needs";
  }
}

void addRule(Page& page, const Cause& cause, const std::string& indent, size_t mostLines) {
  constexpr size_t kLongestPastedLine = 300;
  const std::vector<std::string> lines = ruleLines(cause);
  const auto tooLong = [&](const std::string& line) { return line.size() > kLongestPastedLine; };
  // Part of a rule would be pasted as if it were the whole.
  if (mostLines != kNoMost && (lines.size() > mostLines || std::ranges::any_of(lines, tooLong))) {
    page.line(indent + std::string(question(cause.kind)) + ": `stackcheck init` prints the rule.");
    return;
  }
  page.line(indent + std::string(question(cause.kind)) + " in stackcheck.toml:");
  for (const std::string& line : lines) page.line(indent + "  " += line);
}

FunctionId firstFunction(std::span<const Step> piece) {
  const auto found =
      std::ranges::find_if(piece, [](const Step& step) { return step.function != kNoFunction; });
  return found == piece.end() ? kNoFunction : found->function;
}

struct Abort {
  FunctionId function = kNoFunction;
  // The entry of the thread or handler that reaches it.
  FunctionId start = kNoFunction;
  Bytes bytes = -1;
};

Abort deepestAbort(const Program& program, const Chain& chain) {
  const auto aborts = [&](const Step& caller, const Step& callee) {
    return caller.call && callee.function != kNoFunction &&
           program.functions[caller.function].returns &&
           !program.functions[callee.function].returns;
  };
  Abort deepest;
  for (const std::span<const Step> piece : piecesOf(chain)) {
    const auto caller = std::ranges::adjacent_find(piece, aborts);
    if (caller == piece.end()) continue;
    const Bytes bytes = totalBytes({caller + 1, piece.end()});
    if (bytes > deepest.bytes) deepest = {caller[1].function, firstFunction(piece), bytes};
  }
  return deepest;
}

// One that needs no escapes.
std::string nameInRule(const Function& function) {
  constexpr size_t kLongestName = 200;
  const std::string_view name = withoutCloneSuffix(function.name);
  const auto isPlain = [](char letter) { return llvm::isAlnum(letter) || letter == '_'; };
  return !name.empty() && name.size() <= kLongestName && std::ranges::all_of(name, isPlain)
             ? std::string(name)
             : hex(function.address);
}

}  // namespace

void addChain(Page& page, const Subject& subject, std::span<const Step> chain,
              const ChainStyle& style) {
  constexpr size_t kDigitsOfUsualFrames = 4;
  const Chain folded = foldChain(chain, style.mostSteps);
  std::vector<Row> rows;
  std::vector<std::vector<std::string>> details;
  for (const Step& step : folded) {
    std::string bytes = std::to_string(step.bytes);
    bytes.insert(0, kDigitsOfUsualFrames - std::min(bytes.size(), kDigitsOfUsualFrames), ' ');
    rows.push_back({{bytes},
                    {subject.stepName(step)},
                    {place(subject.locate(step)), Colour::Dim},
                    {callNote(subject.callOf(step)), Colour::Dim}});
    if (style.details) details.push_back(style.details(step));
  }
  if (style.markOutOf > 0 && folded.size() > 1) markLargest(rows, folded, style.markOutOf);
  page.table(rows, "rllll", /*indent=*/2, details);
}

void addReturningChain(Page& page, const Subject& subject, const StackResult& stack,
                       size_t mostSteps) {
  if (stack.returningChain.empty()) return;
  const Abort abort = deepestAbort(subject.program, stack.chain);
  const Bytes total = totalBytes(stack.returningChain);
  if (abort.function == kNoFunction || total == totalBytes(stack.chain)) return;
  const auto pieces = piecesOf(stack.returningChain);
  const auto piece = std::ranges::find(pieces, abort.start, firstFunction);
  page.line("  " + subject.functionName(abort.function) +
            " never returns. The worst chain with no such call takes " + counted(total, "byte") +
            (piece == pieces.end() ? "." : ":"));
  if (piece != pieces.end()) {
    Chain shown(piece->begin(), piece->end());
    const Bytes rest = total - totalBytes(shown);
    if (rest > 0) shown.push_back({.bytes = rest, .label = "the rest of the stack"});
    addChain(page, subject, shown, {mostSteps});
  }
  page.line("  If calls of it needn't fit, say so in stackcheck.toml:");
  page.line("    [[never]]");
  page.line(R"(    chain = ["/./", ")" + nameInRule(subject.program.functions[abort.function]) +
            "\"]");
}

void addCauses(Page& page, const Subject& subject, const std::string& heading,
               std::span<const uint32_t> causes, const CauseStyle& style) {
  const bool alone = causes.size() == 1;
  const std::string indent = alone ? "  " : "    ";
  if (!alone)
    page.line(heading + ", for " + counted(std::ssize(causes), "cause") + ":", Colour::Bold);
  std::set<std::string_view> rules;
  for (size_t shown = 0; !causes.empty() && shown < style.mostCauses; ++shown) {
    const Cause& cause = subject.result.causes[causes.front()];
    const bool withRule = rules.size() < style.mostRules;
    const size_t alike = withRule ? 1 : countAlike(subject, causes);
    page.line((alone ? heading + ": " : "  ") + locatedSentence(subject, causes.first(alike)),
              alone ? Colour::Bold : Colour::None);
    addCycle(page, subject, cause, indent);
    if (withRule && !cause.rule.empty() && rules.insert(cause.rule).second) {
      addRule(page, cause, indent, style.mostRuleLines);
    }
    causes = causes.subspan(alike);
  }
  if (!causes.empty()) page.line("  ... and " + std::to_string(causes.size()) + " more");
}

std::vector<std::string> ruleLines(const Cause& cause) {
  std::vector<std::string> lines;
  for (const llvm::StringRef line : llvm::split(llvm::StringRef(cause.rule).rtrim(), '\n')) {
    lines.push_back(printable(line));
  }
  return lines;
}

std::string atLeast(Bytes known, bool bounded) {
  return std::to_string(known) + (bounded ? "" : "+");
}

Cell verdictCell(Verdict verdict) {
  constexpr std::array kWords = {"fits", "no limit", "UNPROVEN", "OVER"};
  constexpr std::array kColours = {Colour::Green, Colour::None, Colour::Yellow, Colour::Red};
  return {kWords[static_cast<size_t>(verdict)], kColours[static_cast<size_t>(verdict)]};
}

std::string listed(const std::vector<std::string>& shown, size_t total) {
  std::vector<std::string> items = shown;
  if (total > shown.size()) items.push_back(std::to_string(total - shown.size()) + " more");
  if (items.size() < 2) return llvm::join(items, "");
  return llvm::join(items.begin(), items.end() - 1, ", ") + " and " + items.back();
}

}  // namespace stackcheck
