#include <gmock/gmock.h>
#include <llvm/Support/JSON.h>

#include <algorithm>
#include <map>

#include "checker/script/judge.h"
#include "checker/support/text.h"
#include "tests/script/assembly.h"
#include "tests/support/report.h"

namespace stackcheck::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kGoTable = "/usr/share/go-1.19/test/nosplit.go";

const std::vector<Script>& tables() {
  static const std::vector<Script> kTables = [] {
    std::vector<Script> scripts;
    for (const auto& file : std::filesystem::directory_iterator(sourcePath("testdata/scripts"))) {
      scripts.push_back(parseScript(file.path(), readTextFile(file.path())));
    }
    return scripts;
  }();
  return kTables;
}

using TableCase = std::pair<const Script*, const ScriptCase*>;

std::vector<TableCase> tableCases() {
  std::vector<TableCase> cases;
  for (const Script& script : tables()) {
    for (const ScriptCase& each : script.cases) cases.emplace_back(&script, &each);
  }
  return cases;
}

class Table : public testing::TestWithParam<TableCase> {};

TEST_P(Table, GoesAsWritten) {
  for (const GoArchitecture& architecture : goArchitectures()) {
    const Judgement judged =
        judgeCase(*GetParam().first, *GetParam().second, architecture, {}, false);
    EXPECT_NE(judged.result, CaseResult::Skip);
    EXPECT_THAT(judged.faults, IsEmpty()) << architecture.name << "\n" << judged.report;
  }
}

INSTANTIATE_TEST_SUITE_P(Scripts, Table, testing::ValuesIn(tableCases()), [](const auto& each) {
  return std::filesystem::path(each.param.first->file).stem().string() + "_line_" +
         std::to_string(each.param.second->line());
});

// A line of go-linker-heights.jsonl, with what Go's linker said as BOUND and REJECT statements.
std::string caseFromGoLinker(const std::string& line) {
  const llvm::json::Value entry = llvm::cantFail(llvm::json::parse(line));
  std::string text = entry.getAsObject()->getString("script")->str() + "LIMIT 800\n";
  std::string rejecting;
  for (const auto& [architecture, expected] : *entry.getAsObject()->getObject("expect")) {
    if (*expected.getAsObject()->getBoolean("reject")) rejecting += " " + architecture.str();
    for (const auto& [name, height] : *expected.getAsObject()->getObject("heights")) {
      const std::optional<int64_t> bytes = height.getAsInteger();
      text += "BOUND " + name.str() + " " + (bytes ? std::to_string(*bytes) : "none") + " " +
              architecture.str() + "\n";
    }
  }
  return rejecting.empty() ? text : text + "REJECT" + rejecting + "\n";
}

const Script& goLinkerCases() {
  static const Script kScript = [] {
    std::istringstream lines(readFile(sourcePath("testdata/go-linker-heights.jsonl")));
    std::string text;
    for (std::string line; std::getline(lines, line);) text += caseFromGoLinker(line);
    return parseScript("heights", text);
  }();
  return kScript;
}

TEST(Script, GivesEveryVerdictOfGosTable) {
  const Outcome outcome = Workspace().run(std::string("stackcheck script --arch all ") + kGoTable);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::StartsWith("689 of 689 cases went as written"));
}

TEST(Script, MatchesEveryVerdictAndHeightOfGosLinker) {
  Workspace workspace;
  workspace.write("heights.txt", *goLinkerCases().text);
  EXPECT_THAT(workspace.run("stackcheck script heights.txt --arch all").out,
              testing::StartsWith("3900 of 3900 cases went as written"));
}

class AsElf : public testing::TestWithParam<Dialect> {};

TEST_P(AsElf, HasTheBoundsThatTheCasesState) {
  const Dialect& dialect = GetParam();
  std::vector<TableCase> cases = tableCases();
  for (const ScriptCase& each : goLinkerCases().cases) cases.emplace_back(&goLinkerCases(), &each);

  std::string assembly = dialect.preamble + "\n";
  std::vector<std::string> splitting;
  std::map<std::string, std::optional<Bytes>> expected;
  for (size_t index = 0; index < cases.size(); ++index) {
    const ScriptCase& each = *cases[index].second;
    const std::string prefix = "case" + std::to_string(index) + "_";
    assembly += lowerToAssembly(each, dialect, prefix, splitting);
    for (const ExpectedBound& bound : each.bounds) {
      if (!bound.architectures.holdsOn(*findGoArchitecture(dialect.goArchitecture))) continue;
      expected[prefix + std::string(each.functions[bound.function].name)] = bound.bound;
    }
  }
  std::string policy;
  for (const auto& name : splitting)
    policy += "[[function]]\nname = '" + name + "'\nchecks_stack = true\n";

  Workspace workspace;
  workspace.write("cases.s", assembly);
  workspace.write("stackcheck.toml", policy);
  workspace.mustRun("clang-22 -c cases.s --target=" + dialect.triple +
                    " && ld.lld-22 cases.o -e case0_start -o cases.elf");
  std::map<std::string, std::optional<Bytes>> found;
  for (const auto& function : check(workspace, "cases.elf --entry case0_start").functions) {
    found[function.name] = function.bound;
  }
  ASSERT_GT(expected.size(), 1000);
  for (const auto& [name, bound] : expected) ASSERT_EQ(found.at(name), bound) << name;
}

INSTANTIATE_TEST_SUITE_P(Scripts, AsElf, testing::ValuesIn(dialects()),
                         [](const auto& each) { return each.param.goArchitecture; });

Outcome runScript(const std::string& text, const std::string& options = "") {
  Workspace workspace;
  workspace.write("t.txt", text);
  return workspace.run("stackcheck script t.txt " + options);
}

TEST(Script, ReportsHugeGraphsInAFewLines) {
  std::string chain = "start 0 call f0\n";
  std::string ladder = chain;
  const auto name = [](const char* stem, int index) { return stem + std::to_string(index); };
  for (int i = 0; i < 1'000'000; ++i)
    chain += name("f", i) + " 8 nosplit " + name("call f", i + 1) + "\n";
  for (int i = 0; i < 10'000; ++i) {
    ladder += name("f", i) + " 8 nosplit" + name(" call a", i) + name(" call b", i) + "\n";
    ladder += name("a", i) + " 8 nosplit" + name(" call f", i + 1) + "\n";
    ladder += name("b", i) + " 16 nosplit" + name(" call f", i + 1) + "\n";
  }
  for (const auto& [text, bytes] : {std::pair(chain + "f1000000 0", 1'000'000 * 24),
                                    std::pair(ladder + "f10000 0", 10'000 * (24 + 32))}) {
    const Outcome outcome = runScript(text, "--limit 800");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, HasSubstr("f0 can use " + std::to_string(bytes) + " bytes"));
    EXPECT_LT(std::ranges::count(outcome.out, '\n'), 30);
  }
}

TEST(Script, WritesJsonForEachCaseAndArchitecture) {
  EXPECT_EQ(
      runScript("\nstart 4 call f; f 0 nosplit call f\n", "--arch 386,arm64 --format json").out,
      R"({"schema":1,"cases":[{"file":"t.txt","line":2,"arch":"386","expected":"accept",)"
      R"("result":"reject","functions":[{"name":"start","bound":4},{"name":"f","bound":null}],)"
      R"("faults":["rejected, but should be accepted"]},{"file":"t.txt","line":2,)"
      R"("arch":"arm64","expected":"accept","result":"skip","functions":[]}]})"
      "\n");
}

TEST(Script, FailsEachKindOfExpectation) {
  for (const auto& [text, message] : std::map<std::string, std::string>{
           {"start 0\nREJECT", "t.txt:1: amd64: accepted, but should be rejected"},
           {"start 8; BOUND start 8", "start has a bound of 16, but should have a bound of 8"},
           {"start 8; BOUND start none", "but should have no bound"},
           {"start 800 nosplit; REJECT; MESSAGE cycle", "the message doesn't match cycle"},
           {"start 0x7ffffffffffffff0 nosplit call f; f 64 nosplit", "rejected, but should be"}}) {
    const Outcome outcome = runScript(text);
    EXPECT_EQ(outcome.status, 1) << text;
    EXPECT_THAT(outcome.out, HasSubstr(message));
  }
}

TEST(Script, NamesTheLineAndCauseOfBadInput) {
  for (const auto& [text, message] : std::map<std::string, std::string>{
           {"# none\n", "t.txt: no cases"},
           {"f 8", "t.txt:1: a case must begin with 'start', not 'f'"},
           {"start 0\n\nf -8", "t.txt:3: expected a size after 'f', not '-8'"},
           {"start 99999999999999999999", "t.txt:1: expected a size after 'start'"},
           {"start 0 MOVQ AX", "t.txt:1: expected 'call', 'callind' or 'tail', not 'MOVQ'"},
           {"start 0 call", "t.txt:1: expected the name of a function, not the end of the"},
           {"start 0 call f\nstart 0; f 0", "t.txt:1: undefined function 'f'"},
           {"start 0\nBOUND g 8", "t.txt:2: undefined function 'g'"},
           {"start 0\nf 0\nf 8", "t.txt:3: function 'f' is already defined on line 2"},
           {"start 0\nREJECT x86", "t.txt:2: unknown architecture 'x86'"},
           {"start 0\nMESSAGE a", "t.txt:2: MESSAGE must follow a REJECT"},
           {"start 0; REJECT\nMESSAGE (", "t.txt:2: bad pattern"}}) {
    const Outcome outcome = runScript(text);
    EXPECT_EQ(outcome.status, 2) << text;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_THAT(runScript("start 0", "--arch vax").err, HasSubstr("unknown architecture 'vax'"));
}

TEST(Script, ReadsAFileAsPeopleTypeIt) {
  const Outcome outcome = runScript(
      "\xef\xbb\xbf  # first\r\n\tstart\t16 call f ;\r\n\r\n  f 8 nosplit # last\r\nBOUND f 688");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("f uses at most 688 bytes"));
  EXPECT_THAT(runScript("start 0 # first\r\r\nf 0 call g").err, HasSubstr("t.txt:3: undefined"));
}

}  // namespace
}  // namespace stackcheck::test
