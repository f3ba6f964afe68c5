// One self-contained page: the sources in html/, and the analysis as JSON that model.js reads.
#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/StringExtras.h>

#include "checker/report/fold.h"
#include "checker/report/formats.h"
#include "checker/report/json_stream.h"
#include "checker/report/text_parts.h"
#include "checker/support/names.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

constexpr llvm::StringLiteral kPage =
#include "page.html.inc"
    ;
constexpr llvm::StringLiteral kStyle =
#include "page.css.inc"
    ;
constexpr llvm::StringLiteral kScript =
#include "icicle.js.inc"
#include "model.js.inc"
#include "panels.js.inc"
    ;

constexpr size_t kLongestName = 100;
constexpr size_t kMostSteps = 300;
constexpr size_t kMostCausesOfStack = 20;

int64_t indexOf(FunctionId function) { return function == kNoFunction ? -1 : int64_t{function}; }

// Long lists hold arrays, whose fields model.js names.
class PageData {
 public:
  PageData(JsonStream& json, const Subject& subject)
      : json_(json), subject_(subject), program_(subject.program) {}

  void write() {
    json_.attribute("input", printable(program_.name));
    json_.attribute("summary", subject_.summary());
    json_.attribute("verdict", jsonText(verdictName(subject_.result.verdict)));
    const auto sentence = [&](const std::string& text) { json_.value(printable(text)); };
    jsonList(json_, "notes", program_.notes, sentence);
    jsonList(json_, "assumptions", program_.assumptions, sentence);
    jsonList(json_, "stacks", subject_.stacksWorstFirst(),
             [&](size_t stack) { json_.object([&] { writeStack(stack); }); });
    jsonList(json_, "causes", subject_.result.causes,
             [&](const Cause& cause) { json_.object([&] { writeCause(cause); }); });
    jsonList(json_, "functions", llvm::seq(program_.functions.size()),
             [&](size_t id) { json_.array([&] { writeFunction(static_cast<FunctionId>(id)); }); });
    jsonList(json_, "sets", program_.targetSets, [&](const TargetSet& set) {
      json_.object([&] {
        json_.attribute("method", jsonText(methodName(set.method)));
        jsonList(json_, "targets", set.functions, [&](FunctionId id) { json_.value(id); });
      });
    });
  }

 private:
  void writeStack(size_t index) {
    const StackResult& judged = subject_.result.stacks[index];
    json_.attribute("name", subject_.stackName(index));
    json_.attribute("sentence", subject_.stackSentence(index));
    json_.attribute("verdict", jsonText(verdictName(judged.verdict)));
    json_.attribute("limit", program_.stacks[index].limit);
    json_.attribute("known", judged.known);
    json_.attribute("bounded", judged.bounded);
    jsonList(json_, "chain", foldChain(judged.chain, kMostSteps), [&](const Step& step) {
      json_.value(llvm::json::Array{indexOf(step.function), step.bytes, subject_.stepName(step),
                                    place(subject_.locate(step)), step.call.has_value()});
    });
    jsonList(json_, "shares", foldShares(judged.shares), [&](const Share& share) {
      json_.value(llvm::json::Array{indexOf(share.handler), share.known, share.counted});
    });
    jsonList(json_, "causes", llvm::ArrayRef(judged.causes).take_front(kMostCausesOfStack),
             [&](uint32_t cause) { json_.value(cause); });
    json_.attribute("causeCount", judged.causes.size());
  }

  void writeCause(const Cause& cause) {
    json_.attribute("kind", jsonText(causeKindName(cause.kind)));
    json_.attribute("function", indexOf(cause.function));
    json_.attribute("sentence", subject_.causeSentence(cause));
    json_.attribute("place", subject_.placeOf(cause));
    json_.attribute("rule", llvm::join(ruleLines(cause), "\n"));
    jsonList(json_, "cycle", llvm::ArrayRef(cause.cycle).take_front(kMostSteps),
             [&](FunctionId id) { json_.value(id); });
  }

  void writeFunction(FunctionId id) {
    const Function& function = program_.functions[id];
    const std::string name = shortName(function.name, kLongestName);
    const std::string where = place(subject_.locate(Step{id}));
    json_.value(name);
    json_.value(name == function.name ? "" : printable(function.name));
    json_.value(where.empty() ? printable(function.file) : where);
    json_.value(hex(function.address));
    json_.value(function.frame);
    json_.value(function.frameKnown());
    json_.value(subject_.result.functions[id].known);
    json_.value(subject_.result.functions[id].bounded);
    json_.value(function.causes.empty() ? "" : printable(function.causes.front().message));
    json_.array([&] { writeCalls(function); });
  }

  // A pair for each callee: its number, or a set's complemented, and the deepest call's depth.
  void writeCalls(const Function& function) {
    std::vector<std::pair<int64_t, Bytes>> calls;
    for (const CallSite& call : function.calls) {
      if (!call.indirect()) calls.emplace_back(call.target, call.depth);
      if (call.targets != kNoTargetSet) calls.emplace_back(~int64_t{call.targets}, call.depth);
    }
    std::ranges::sort(calls);
    for (size_t i = 0; i < calls.size(); ++i) {
      if (i + 1 < calls.size() && calls[i + 1].first == calls[i].first) continue;
      json_.value(calls[i].first);
      json_.value(calls[i].second);
    }
  }

  JsonStream& json_;
  const Subject& subject_;
  const Program& program_;
};

// Only "<" can end a script element or start a comment in one, and it stands only in strings.
void writeData(Output& out, const Subject& subject) {
  std::string text;
  llvm::raw_string_ostream buffer(text);
  buffer.SetBuffered();
  JsonStream json(buffer);
  json.object([&] { PageData(json, subject).write(); });
  buffer.flush();
  llvm::interleave(llvm::split(text, '<'), out, "\\u003c");
}

}  // namespace

void writeHtml(Output& out, const Subject& subject) {
  const auto [head, afterStyle] = kPage.split("/*STYLE*/");
  const auto [body, afterData] = afterStyle.split("/*DATA*/");
  const auto [between, tail] = afterData.split("/*SCRIPT*/");
  out << head << kStyle << body;
  writeData(out, subject);
  out << between << kScript << tail;
}

}  // namespace stackcheck
