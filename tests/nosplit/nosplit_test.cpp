#include <gmock/gmock.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "tests/support/report.h"

namespace stackcheck::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

// docs/nosplit.md says how to run these tests with another Go or a larger program.
std::string goBuild() { return setting("TEST_GO", "/usr/lib/go-1.19/bin/go") + " build -o prog "; }

// By name. A function and its ABI wrapper share one, and zeros are left out, as Go leaves them out.
using Heights = std::map<std::string, std::multiset<int64_t>>;

// From lines such as "nosplit: main.f<1> +16 -> main.g<1>", which Go prints callees first.
Heights heightsFromGosLinker(const std::string& log) {
  const RE2 edge(R"(nosplit: (.*?) \+(\d+)(?: -> (.*))?\n)");
  std::map<std::string, int64_t> heights;
  re2::StringPiece rest = log;
  std::string caller;
  std::string callee;
  for (int64_t growth = 0; RE2::FindAndConsume(&rest, edge, &caller, &growth, &callee);) {
    heights[caller] = std::max(heights[caller], growth + heights[callee]);
  }
  Heights byName;
  for (const auto& [symbol, height] : heights) {
    std::string name = symbol.substr(0, symbol.rfind('<'));
    RE2::GlobalReplace(&name, "·", ".");
    if (height != 0 && name != "indirect") byName[name].insert(height);
  }
  return byName;
}

Heights heightsOf(const JsonReport& report) {
  Heights byName;
  for (const ReportedFunction& function : report.functions) {
    std::string name = function.name;
    if (name.ends_with(".abi0")) name.resize(name.rfind('.'));
    // The linker adds trampolines after its check.
    if (name == "(indirect)" || name.find("-tramp") != std::string::npos) continue;
    if (function.bound != 0) byName[name].insert(function.bound.value_or(-1));
  }
  return byName;
}

struct GoBuild {
  std::string name;
  std::string environment;
  std::string flags;
  int64_t limit;
};

class GoProgram : public testing::TestWithParam<GoBuild> {};

TEST_P(GoProgram, HasTheHeightsOfGosLinker) {
  Workspace work;
  const std::string build = GetParam().environment + " " + goBuild() + GetParam().flags;
  const std::string package = setting("TEST_GO_PACKAGE", ".");
  const std::string log = work.mustRun("cp \"$TESTDATA\"/nosplit/go/* . && " + build +
                                       " -ldflags=-debugnosplit " + package + " 2>&1");
  const JsonReport report = check(work, "prog");
  EXPECT_EQ(report.verdict, "fits");
  EXPECT_EQ(report.stacks.at(0).limit, GetParam().limit);

  Heights expected = heightsFromGosLinker(log);
  Heights found = heightsOf(report);
  ASSERT_GT(expected.size(), 100);
  for (const auto& [name, heights] : found) expected.try_emplace(name);
  for (const auto& [name, heights] : expected) EXPECT_EQ(found[name], heights) << name;

  work.mustRun(build + " -ldflags='-s -w' " + package);
  const JsonReport stripped = check(work, "prog");
  EXPECT_TRUE(std::ranges::equal(report.functions, stripped.functions, {}, &ReportedFunction::bound,
                                 &ReportedFunction::bound));
}

INSTANTIATE_TEST_SUITE_P(Go, GoProgram,
                         testing::Values(GoBuild{"amd64", "GOARCH=amd64", "", 792},
                                         GoBuild{"386", "GOARCH=386", "", 796},
                                         GoBuild{"arm", "GOARCH=arm", "", 800},
                                         GoBuild{"arm64", "GOARCH=arm64", "", 792},
                                         GoBuild{"riscv64", "GOARCH=riscv64", "", 800},
                                         GoBuild{"pie", "", "-buildmode=pie", 792}),
                         [](const auto& each) { return each.param.name; });

class Go : public testing::Test {
 protected:
  Go() { work.mustRun("cp \"$TESTDATA\"/nosplit/go/* ."); }
  Workspace work;
};

TEST_F(Go, ShowsTheTightestChainAndTakesATighterLimit) {
  work.mustRun(goBuild() + "-ldflags='-s -w'");
  const Outcome fits = work.run("stackcheck prog");
  EXPECT_EQ(fits.status, 0);
  EXPECT_THAT(fits.out, testing::ContainsRegex("main.outer uses at most.*main.inner +main.go:7"));
  EXPECT_THAT(fits.out, HasSubstr("Indirect calls and jumps reach functions that split"));
  EXPECT_EQ(check(work, "prog --limit 600").stack("main.outer").verdict, "over");
}

TEST_F(Go, RejectsTheCycleThatGosLinkerLetsThrough) {
  work.write("main.go",
             "package main\n"
             "//go:nosplit\n//go:noinline\nfunc a() { b() }\n"
             "//go:nosplit\n//go:noinline\nfunc b() { a(); a() }\n"
             "func main() { a() }\n");
  // Go's verdict depends on the order of a map, and it passes about three links in four.
  work.mustRun("for attempt in $(seq 50); do " + goBuild() + "&& break; done; test -f prog");
  const JsonReport report = check(work, "prog");
  EXPECT_EQ(report.status, 1);
  EXPECT_THAT(report.causes(), testing::ElementsAre(testing::StartsWith("recursion main.")));
}

TEST_F(Go, LeavesCCodeOutOfChains) {
  work.write("c.go",
             "package main\n// int big(int i) { volatile char b[100000]; b[i] = 1; return b[0]; }\n"
             "import \"C\"\nfunc init() { C.big(1) }\n");
  for (const char* flags : {"-buildmode=pie -ldflags=-s", "-race"}) {
    work.mustRun("CGO_ENABLED=1 CC=gcc " + goBuild() + flags);
    const JsonReport report = check(work, "prog");
    EXPECT_EQ(report.verdict, "fits") << flags;
    EXPECT_GT(report.stack("main.outer").bound, 640);
    EXPECT_THAT(report.assumptions, Contains(HasSubstr("C code runs on the system stack")));
  }
}

TEST_F(Go, GivesARaceBuildTheLimitOfItsRelease) {
  work.mustRun("CGO_ENABLED=1 CC=gcc " + goBuild() + "-race");
  std::string program = readFile(work.path("prog"));
  const size_t version = program.find("go1.", program.find("\xff Go buildinf:"));
  // What the linkers of these releases print when a chain is over.
  for (const auto& [release, limit] :
       {std::pair("go1.19", 792), {"go1.20", 1720}, {"go1.26", 1592}}) {
    work.write("prog", program.replace(version, 6, release));
    EXPECT_EQ(check(work, "prog").stacks.at(0).limit, limit) << release;
  }
}

TEST_F(Go, RefusesADamagedTable) {
  work.mustRun(goBuild());
  const std::string program = readFile(work.path("prog"));
  const size_t header = program.find(std::string("\xff\xff\xff\0\0\x01\x08", 7)) - 1;
  // Its magic number, its count of functions, and the offset of their records.
  for (const size_t field : {0, 11, 66}) {
    std::string damaged = program;
    damaged.at(header + field) = '\x7f';
    work.write("damaged", damaged);
    const Outcome outcome = work.run("stackcheck damaged");
    EXPECT_EQ(outcome.status, 2) << field;
    EXPECT_THAT(outcome.err, testing::ContainsRegex("damaged: .*function table"));
  }
}

class SplitStack : public testing::TestWithParam<std::string> {
 protected:
  JsonReport build(const std::string& flags) const {
    work.mustRun(GetParam() + " -fsplit-stack \"$TESTDATA\"/nosplit/split.c -o prog " + flags);
    return check(work, "prog");
  }
  Workspace work;
};

TEST_P(SplitStack, RejectsOnlyALargeFrameWithNoCheck) {
  EXPECT_EQ(build("-DUNCHECKED=64").verdict, "fits");
  const JsonReport report = build("-DUNCHECKED=100000");
  EXPECT_EQ(report.verdict, "over");
  EXPECT_GE(report.stacks.at(0).known, 100'000);
}

INSTANTIATE_TEST_SUITE_P(Nosplit, SplitStack,
                         testing::Values("gcc -O0", "gcc -O2 -fuse-ld=gold",
                                         "gcc -O2 -fuse-ld=mold", "gcc -O2 -s",
                                         "gcc -O2 -fcf-protection -fPIC -shared", "gcc -O2 -c",
                                         "gcc -O2 -DTHROUGH_POINTER", "clang-22 -O0",
                                         "clang-22 -O2 -fuse-ld=lld", "i686-linux-gnu-gcc -O2"));

TEST(SplitStackRoom, ComesFromLibgccAndFromTheLinker) {
  Workspace work;
  work.write("a.c", "int puts(const char*);\nint main(void) { return puts(\"\") + 1; }\n");
  work.mustRun(
      "gcc -O2 -fsplit-stack a.c -fuse-ld=bfd -o bfd && gcc -O2 -fsplit-stack a.c -fuse-ld=gold -o "
      "gold");
  const JsonReport plain = check(work, "bfd");
  EXPECT_EQ(plain.verdict, "unproven");
  EXPECT_EQ(plain.stacks.at(0).limit, 3584 - 256);
  const JsonReport adjusted = check(work, "gold");
  EXPECT_EQ(adjusted.verdict, "fits");
  EXPECT_THAT(adjusted.assumptions, Contains(HasSubstr("room that the linker adds")));
}

TEST(SplitStackRoom, IsUnprovenUntilACallHasTargets) {
  Workspace work;
  work.write(
      "a.c",
      "__attribute__((no_split_stack)) int big(int i) { volatile char b[9000]; return b[i]; }\n"
      "int main(int n, char** v) { return ((int (*)(void))v[n])() + 1; }\n");
  work.mustRun("gcc -O2 -fsplit-stack a.c -o prog");
  EXPECT_EQ(check(work, "prog").verdict, "unproven");
  work.write("stackcheck.toml", "[[indirect]]\nin = 'main'\ntargets = ['big']\n");
  EXPECT_EQ(check(work, "prog").verdict, "over");
}

}  // namespace
}  // namespace stackcheck::test
