// Each format is read back by a program other than ours.
#include <gmock/gmock.h>
#include <llvm/Support/JSON.h>
#include <unistd.h>

#include "checker/report/diff.h"
#include "tests/report/sample.h"
#include "tests/support/report.h"

namespace stackcheck::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string kHostile = "</script><!--<img src=x>\"'\\N&lt;{0}[a](1)\x1b[2J\n\xff";
const std::string kHostileShown = R"(</script><!--<img src=x>"'\N&lt;{0}[a](1)\x1b[2J\x0a\xff)";

// Many calls that share one large set of targets.
Sample dispatchers(FunctionId targets, FunctionId callers) {
  Sample sample;
  TargetSet set;
  for (FunctionId i = 0; i < targets; ++i) {
    set.functions.push_back(sample.function("target" + std::to_string(i), i % 500));
  }
  sample.program.targetSets = {set};
  for (FunctionId i = 0; i < callers; ++i) {
    sample.call(sample.function("caller" + std::to_string(i), 16), kNoFunction).targets = 0;
  }
  sample.stack(targets, std::nullopt);
  return sample;
}

// The value at a path such as "runs/0/results", as JSON.
std::string at(const std::string& json, llvm::StringRef path) {
  const llvm::json::Value root = llvm::cantFail(llvm::json::parse(json));
  const llvm::json::Value* value = &root;
  for (; value != nullptr && !path.empty(); path = path.split('/').second) {
    const llvm::StringRef key = path.split('/').first;
    const auto* array = value->getAsArray();
    value = array != nullptr ? &(*array)[std::stoul(key.str())] : value->getAsObject()->get(key);
  }
  return value == nullptr ? "absent" : written([&](Output& out) { out << *value; });
}

TEST(Json, HoldsTheFigures) {
  const JsonReport report = parseReport(firmware().render(writeJson));
  EXPECT_EQ(report.verdict, "over");
  EXPECT_EQ(report.stack("fmt_task").bound, 24 + 136 + 2000 + 64 + 68);
  EXPECT_EQ(report.function("fmt_task").bound, 24 + 136 + 2000 + 64);
  EXPECT_THAT(report.stack("fmt_task").chain,
              ElementsAre("fmt_task", "snprintf", "convert", "put", "saved context"));
  EXPECT_EQ(report.stack("json_task").bound, std::nullopt);
  EXPECT_EQ(report.function("print_value").frame, 88);
  EXPECT_EQ(report.function("print_value").bound, std::nullopt);
  EXPECT_THAT(report.causes(), ElementsAre("recursion print_value"));
  EXPECT_THAT(report.callees("snprintf", "indirect"), ElementsAre("convert", "put"));
}

TEST(Json, GivesALargeSharedSetOnce) {
  const std::string json = dispatchers(1000, 1000).render(writeJson);
  EXPECT_LT(json.size(), 500'000);
  EXPECT_EQ(parseReport(json).callees("caller999").size(), 1000);
}

TEST(Json, MatchesItsSchema) {
  Sample rich = firmware();
  Function& convert = rich.program.functions[rich.named("convert")];
  convert.returns = false;
  convert.causes = {{CauseKind::Indirect, rich.named("convert"), 0x602, "calls a pointer"}};
  rich.call(rich.named("convert"), kNoFunction).onNewStack = true;
  rich.program.functions[rich.named("print_value")].recursionDepth = 4;
  const Workspace workspace;
  workspace.write("a.json", rich.render(writeJson));
  workspace.write("b.json", firmwareNamed(kHostile).render(writeJson));
  workspace.write("c.json", dispatchers(70, 70).render(writeJson));
  // The published schema allows new keys. Here each must be described.
  const Outcome outcome = workspace.run(
      R"(sed 's/"properties": /"additionalProperties": false, &/' )" +
      sourcePath("docs/report.schema.json").string() +
      " >schema && /usr/bin/python3 -m jsonschema -i a.json -i b.json -i c.json schema");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST(Sarif, HasTheChainAsACodeFlow) {
  const std::string sarif = firmware().render(writeSarif);
  EXPECT_EQ(at(sarif, "version"), R"("2.1.0")");
  EXPECT_EQ(at(sarif, "runs/0/results/0/ruleId"), R"("over")");
  const std::string step = "runs/0/results/0/codeFlows/0/threadFlows/0/locations/2/location/";
  EXPECT_EQ(at(sarif, step + "message/text"), R"("convert: 2000 bytes, 2160 in all")");
  EXPECT_EQ(at(sarif, step + "physicalLocation"),
            R"({"artifactLocation":{"uri":"file:///src/work.c"},"region":{"startLine":61}})");
  EXPECT_EQ(at(sarif, "runs/0/results/1/ruleId"), at(sarif, "runs/0/tool/driver/rules/1/id"));
}

std::string drawn(Sample sample) {
  const Workspace workspace;
  workspace.write("graph.dot", sample.render(writeDot));
  const Outcome outcome = workspace.run("dot -Tsvg graph.dot");
  EXPECT_EQ(outcome.err, "");
  return outcome.out;
}

TEST(Dot, HighlightsTheWorstChain) {
  const std::string dot = firmware().render(writeDot);
  EXPECT_THAT(dot, HasSubstr(R"(f4 -> f5 [label="136", style=dashed, color="#c62828")"));
  EXPECT_THAT(dot, HasSubstr(R"(f4 -> f6 [label="136", style=dashed];)"));
  EXPECT_THAT(drawn(firmware()), HasSubstr(">frame 2000, bound 2064<"));
}

TEST(Dot, StaysSmallEnoughToDraw) {
  EXPECT_THAT(drawn(dispatchers(5000, 10)), HasSubstr("Only the calls nearest to them are drawn."));
}

TEST(HostileNames, StayTextOnATerminal) {
  Sample sample = firmwareNamed(kHostile);
  const std::string diff = written(
      [&](Output& out) { writeDiffText(out, compare(firmware().solved(), sample.solved()), {}); });
  for (const std::string& text : {sample.text(), sample.render(writeQuestions), diff}) {
    EXPECT_THAT(text, HasSubstr(kHostileShown));
    EXPECT_EQ(text.find_first_of("\x1b\xff"), std::string::npos);
  }
}

TEST(HostileNames, StayTextInJsonSarifAndDot) {
  Sample sample = firmwareNamed(kHostile);
  EXPECT_EQ(parseReport(sample.render(writeJson)).functions[0].name,
            kHostile.substr(0, kHostile.size() - 1) + "\uFFFD");
  const std::string sarif = sample.render(writeSarif);
  EXPECT_THAT(at(sarif, "runs/0/results/0/message/text"), HasSubstr(R"({{0}}\\[a\\](1))"));
  EXPECT_THAT(at(sarif, "runs/0/results/0/locations/0/physicalLocation/artifactLocation/uri"),
              testing::MatchesRegex(R"("[-A-Za-z0-9%/]+")"));
  EXPECT_THAT(drawn(sample),
              HasSubstr(R"(src=x&gt;&quot;&#39;\N&amp;lt;{0}[a](1)\x1b[2J\x0a\xff<)"));
}

// Opens the page in Chromium with page_checks.js after it, and returns what `scenario` reports.
std::string browse(Sample sample, const std::string& scenario) {
  const Workspace workspace;
  workspace.write("page.html", sample.render(writeHtml) + "<script>" +
                                   readFile(sourcePath("tests/report/page_checks.js")) + "run(" +
                                   scenario + ")</script>");
  const Outcome outcome = workspace.run(
      std::string("chromium --headless --disable-gpu --disable-quic --no-first-run "
                  "--disable-background-networking --disable-component-update --disable-sync "
                  "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=profile "
                  "--window-size=1400,900 --enable-logging=stderr --dump-dom page.html") +
      (geteuid() == 0 ? " --no-sandbox" : ""));
  // The page's policy turns any request into a console error.
  EXPECT_THAT(outcome.err, Not(HasSubstr(":CONSOLE")));
  return llvm::StringRef(outcome.out).split("<title>").second.split("</title>").first.str();
}

TEST(Html, SearchesSortsAndZooms) { EXPECT_EQ(browse(firmware(), "useFirmware"), "passed"); }

TEST(Html, KeepsHostileNamesText) {
  EXPECT_EQ(browse(firmwareNamed(kHostile), "readHostileNames"), "passed");
}

TEST(Html, StaysSmallWithManyFunctions) {
  EXPECT_EQ(browse(dispatchers(90'000, 10'000), "useLargeProgram"), "passed");
}

}  // namespace
}  // namespace stackcheck::test
