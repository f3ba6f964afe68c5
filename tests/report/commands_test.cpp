// The program as users run it.
#include <gmock/gmock.h>

#include "tests/support/report.h"

namespace stackcheck::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// top takes 8 bytes, then deep DEEP or wide 200, and each of those calls leaf, which takes 16.
constexpr std::string_view kFork = R"(
  .syntax unified
  .macro function name, locals, callees:vararg
  .global \name
  .thumb_func
\name:
  push {r4, lr}
  sub sp, #\locals
  .irp callee, \callees
  .ifnb \callee
  bl \callee
  .endif
  .endr
  add sp, #\locals
  pop {r4, pc}
  .size \name, . - \name
  .endm
  function top, 0, deep, wide
  function deep, (DEEP - 8), leaf
  function wide, 192, leaf
  function leaf, 8
  function again, 0, again
)";

constexpr std::string_view kParser = R"(
void sink(char* bytes) { *(volatile char*)bytes = 0; }
static void small(void) { char few[16]; sink(few); }
static void large(void) { char packet[600]; sink(packet); }
static void (*const kHandlers[])(void) = {small, large};
static inline __attribute__((always_inline)) void dispatch(unsigned kind) {
  kHandlers[kind & 1]();
}
int top(unsigned kind) { dispatch(kind); return 1; }
)";

class Commands : public testing::Test, public Workspace {
 protected:
  Commands() {
    write("fork.S", kFork);
    build("fork.S -DDEEP=256", "fw.elf");
  }

  void build(const std::string& input, const std::string& output) const {
    mustRun("arm-none-eabi-gcc -mcpu=cortex-m3 -nostdlib -e top " + input + " -o " + output);
  }

  // The one line that a refused command prints.
  std::string refusal(const std::string& command) const {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 2) << command;
    EXPECT_EQ(outcome.out, "") << command;
    return outcome.err;
  }
};

TEST_F(Commands, ExitByTheVerdictWhereverOptionsStand) {
  const std::pair<const char*, int> cases[] = {
      {"fw.elf --entry top", 0},
      {"--entry top=280 fw.elf", 0},
      {"check --entry top=279 fw.elf", 1},
      {"--limit 0x100 --entry wide fw.elf --entry top=1K", 0},
      {"--limit 0x100 --entry wide fw.elf --entry top", 1},
      {"fw.elf --entry again=8M", 1},
      {"--version", 0},
      {"why --help", 0}};
  for (const auto& [arguments, status] : cases) {
    EXPECT_EQ(run(std::string("stackcheck ") + arguments).status, status) << arguments;
  }
}

TEST_F(Commands, SayWhatIsWrongWithTheirUsage) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "no input was given; see stackcheck --help"},
      {"check", "INPUT is required; see stackcheck check --help"},
      {"fw.elf --limit 2x", "--limit: '2x' is not a size such as 2048, 0x800, 2K or 8M"},
      {"fw.elf --entry top=", "--entry top=: '' is not a size such as 2048, 0x800, 2K or 8M"},
      {"fw.elf --entry =1", "--entry: the name is missing"},
      {"fw.elf --format xml", "--format: 'xml' is none of text|json|sarif|html|dot"},
      {"link", "usage: stackcheck link [OPTIONS] -- COMMAND..."},
      {"fw.elf -o ./fw.elf", "./fw.elf: is read, so -o won't overwrite it"},
      {"why laef fw.elf", R"(fw.elf: no function matches "laef"; did you mean "leaf"?)"}};
  for (const auto& [arguments, message] : cases) {
    EXPECT_EQ(refusal(std::string("stackcheck ") + arguments),
              std::string("stackcheck: ") + message + "\n");
  }
  EXPECT_THAT(refusal(R"x(stackcheck "$(printf 'a\033[2J\nb')")x"),
              StartsWith(R"(stackcheck: a\x1b[2J\x0ab: )"));
}

TEST_F(Commands, FailWhenAWriteFails) {
  const std::string check = "stackcheck fw.elf --entry top --format html";
  EXPECT_EQ(refusal(check + " >/dev/full"),
            "stackcheck: standard output: can't write: No space left on device\n");
  EXPECT_EQ(refusal(check + " -o ."), "stackcheck: .: can't write: Is a directory\n");
  EXPECT_EQ(refusal(check + " -o none/report"),
            "stackcheck: none/report: can't write: No such file or directory\n");
  EXPECT_EQ(refusal("mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; " + check + " >&4"),
            "stackcheck: standard output: can't write: Broken pipe\n");

  write("out/report", "earlier");
  EXPECT_EQ(refusal("ulimit -f 4; " + check + " -o out/report"),
            "stackcheck: out/report: can't write: File too large\n");
  EXPECT_EQ(mustRun("cat out/*"), "earlier");
}

TEST_F(Commands, WriteThroughASymbolicLink) {
  write("report", "earlier");
  mustRun("chmod 600 report; ln -s report alias; stackcheck fw.elf --entry top -o alias");
  EXPECT_THAT(readFile(path("report")), HasSubstr("top uses at most 280 bytes"));
  EXPECT_EQ(mustRun("stat -c %a report"), "600\n");
}

TEST_F(Commands, WriteIntoAPipeWithoutReplacingIt) {
  EXPECT_THAT(mustRun("mkfifo pipe; timeout 60 cat pipe & stackcheck fw.elf --entry top -o pipe; "
                      "wait; test -p pipe"),
              HasSubstr("top uses at most 280 bytes"));
}

TEST_F(Commands, ColourOnlyATerminal) {
  const std::string terminal =
      "TERM=xterm script -qec 'stackcheck fw.elf --entry top=1K' typescript";
  EXPECT_THAT(mustRun("NO_COLOR= " + terminal), HasSubstr("\x1b[32mfits"));
  EXPECT_THAT(mustRun("NO_COLOR=1 " + terminal), Not(HasSubstr("\x1b")));
  EXPECT_THAT(mustRun("TERM=xterm stackcheck fw.elf --entry top"), Not(HasSubstr("\x1b")));
}

TEST_F(Commands, InitAsksWhatTheDefaultPolicyThenAnswers) {
  mustRun("stackcheck init fw.elf --entry again -o stackcheck.toml");
  EXPECT_EQ(run("stackcheck fw.elf --entry again").status, 1);
  mustRun("sed -i 's/^depth = .*/depth = 3/' stackcheck.toml");
  const JsonReport report = check(*this, "fw.elf --entry again");
  EXPECT_EQ(report.stack("again").bound, 3 * 8);
  EXPECT_THAT(report.notes, testing::Contains(HasSubstr("stackcheck.toml")));
  EXPECT_EQ(refusal("stackcheck init fw.elf -o stackcheck.toml"),
            "stackcheck: stackcheck.toml: is read, so -o won't overwrite it\n");
}

TEST_F(Commands, WhyWeighsAFrameAgainstTheNextChain) {
  EXPECT_EQ(mustRun("stackcheck why top fw.elf"), R"(top uses at most 280 bytes:
     8  top
   256  deep  <- 91%
    16  leaf

The most that shrinking one frame can save:
  FRAME  SAVES
    256     56  deep  the chain through wide is next
     16     16  leaf
      8      8  top
)");
}

TEST_F(Commands, WhyShowsLocalsInlinedCallersAndTargets) {
  write("parser.c", kParser);
  build("-g -O1 -fno-inline parser.c", "parser.elf");
  const std::string text = mustRun("stackcheck why top parser.elf");
  EXPECT_THAT(text, ContainsRegex("top +parser.c:7 +calls a pointer\n"
                                  " +through dispatch, inlined at parser.c:9\n"
                                  " +may call 2 functions read from a constant table:\n"
                                  R"( +large \(6[0-9]+\) and small)"));
  EXPECT_THAT(text, HasSubstr("local packet: 600 bytes (char[600])"));
}

TEST_F(Commands, DiffComparesImagesAndSavedReportsAlike) {
  build("fork.S -DDEEP=320", "new.elf");
  mustRun("stackcheck fw.elf --entry top --format json -o old.json");
  for (const std::string old : {"fw.elf", "old.json"}) {
    const std::string diff = "stackcheck diff --entry top " + old + " new.elf";
    EXPECT_THAT(mustRun(diff), HasSubstr("top grew by 64 bytes:\n  +64  deep  256 -> 320\n"));
    EXPECT_EQ(run(diff + " --max-growth 64").status, 0);
    EXPECT_EQ(run(diff + " --max-growth 63 --format markdown").status, 1);
  }
  EXPECT_THAT(mustRun("cat old.json | stackcheck diff /dev/stdin old.json"),
              HasSubstr("0 of 1 stack changed."));
}

}  // namespace
}  // namespace stackcheck::test
