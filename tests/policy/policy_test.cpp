// Rules and markers, applied to Thumb assembly whose frames can be added up by hand.
#include <gmock/gmock.h>

#include "tests/support/report.h"

namespace stackcheck::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kMacros = R"(
  .syntax unified; .thumb
  .macro begin name; .type \name, %function; .thumb_func; \name:; .endm
  .macro leaf name, bytes; begin \name; sub sp, #\bytes; add sp, #\bytes; bx lr; .endm
  .macro caller name, first, second=nop; begin \name; push {r4, lr}; \first; \second; pop {r4, pc}; .endm
)";

constexpr const char* kFirstFile = R"(
  .file "first.c"; .globl main
  leaf small, 16; leaf cmd_big, 200; leaf twin, 40; leaf copy.constprop.0, 72
  leaf _ZN2ns4overEi, 24; leaf _ZN2ns4overEd, 32
  caller main, "bl small", "bl cmd_big"
  caller walk, "cbz r0, 1f; bl walk; 1:", "bl small"
  caller dispatch, "ldr r0, =0x40000000; ldr r0, [r0]", "blx r0"
  caller rom, "ldr r0, =0x1fff1ff1", "blx r0"
  caller failing, "bl small", "bl main"
  begin decode; push {r7, lr}; mov r7, sp; sub sp, sp, r0; bl small; mov sp, r7; pop {r7, pc}
  .ltorg
  .data; bottom: .space 300; top:
)";

constexpr const char* kSecondFile = R"(
  .file "second.c"
  leaf twin, 80
)";

class Policy : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    work_ = std::make_unique<Workspace>();
    work_->write("first.s", std::string(kMacros) + kFirstFile);
    work_->write("second.s", std::string(kMacros) + kSecondFile);
    work_->mustRun("arm-none-eabi-gcc -mcpu=cortex-m3 -nostdlib -emain first.s second.s -o a.elf");
  }
  static void TearDownTestSuite() { work_.reset(); }

  static JsonReport checkWith(const std::string& rules, const std::string& options) {
    work_->write("rules.toml", rules);
    return check(*work_, options + " --policy rules.toml");
  }

  static std::optional<int64_t> bound(const std::string& entry, const std::string& rules = "") {
    return checkWith(rules, "a.elf --entry '" + entry + "'").stacks.at(0).bound;
  }

  static inline std::unique_ptr<Workspace> work_;
};

TEST_F(Policy, RulesGiveBounds) {
  const std::string dispatch = "[[indirect]]\nin = 'dispatch'\n";
  EXPECT_EQ(bound("walk", "[[recursion]]\nfunction = 'walk'\ndepth = 5"), 5 * 8 + 16);
  EXPECT_EQ(bound("dispatch", dispatch + "targets = ['small']"), 8 + 16);
  EXPECT_EQ(bound("dispatch", dispatch + "targets = ['small', '/^cmd_/']"), 8 + 200);
  EXPECT_EQ(bound("dispatch", dispatch + "targets = ['cmd_big']\n" + dispatch + "targets = []"),
            208);
  EXPECT_EQ(bound("decode", "[[function]]\nname = 'decode'\ndynamic = 256"), 8 + 256 + 16);
  EXPECT_EQ(bound("rom", "[[function]]\naddress = 0x1fff1ff1\nbound = '1K'"), 8 + 1024);
  EXPECT_EQ(bound("main", "[[function]]\nname = 'cmd_big'\nchecks_stack = true"), 8 + 16);
  EXPECT_EQ(bound("failing", "[[never]]\nchain = ['failing', 'main', 'cmd_big']"), 8 + 8 + 16);
  EXPECT_EQ(bound("main", "[[never]]\nchain = ['failing', 'main', 'cmd_big']"), 8 + 200);
  EXPECT_EQ(bound("small", "[[stack]]\nentry = 'small'\ncontext = 100"), 16 + 100);
  EXPECT_EQ(bound("main", "[[recursion]]\nfunction = 'gone'\ndepth = 1\noptional = true"), 208);
  EXPECT_EQ(bound("walk", "\xef\xbb\xbf[[recursion]]\r\n\tfunction = 'walk'\r\ndepth = 2\r\n"), 32);
}

TEST_F(Policy, NamesOfEveryKind) {
  EXPECT_EQ(bound("first.c:twin"), 40);
  EXPECT_EQ(bound("second.c:twin"), 80);
  EXPECT_EQ(bound("copy"), 72);
  EXPECT_EQ(bound("ns::over(double)"), 32);
  EXPECT_EQ(check(*work_, "a.elf --entry '/^ns::/'").stacks.size(), 2u);
}

TEST_F(Policy, LimitsAndTheirPrecedence) {
  const std::string rules = "[[stack]]\nentry = 'small'\nlimit = '(top - bottom) / 2 + (1 << 3)'";
  const JsonReport report = checkWith(rules, "a.elf");
  EXPECT_EQ(report.stack("small").limit, 158);
  EXPECT_EQ(report.stack("small").limitSource, "rules.toml:1");
  EXPECT_EQ(report.stack("main").verdict, "no-limit");
  EXPECT_EQ(checkWith(rules, "a.elf --entry small").stacks.at(0).limit, 158);
  EXPECT_EQ(checkWith(rules, "a.elf --limit 20").stack("small").limit, 20);
  EXPECT_EQ(checkWith(rules, "a.elf --limit 20 --entry small=10").stack("small").verdict, "over");
}

TEST_F(Policy, MistakesAreErrorsWithTheirLine) {
  const std::pair<std::string, const char*> cases[] = {
      {"[[recursion]]\nfunction = 'wakl'\ndepth = 1", ":2: no function matches \"wakl\""},
      {"[[recursion]]\nfunction = 'twin'\ndepth = 1",
       ":2: \"twin\" is ambiguous; write one of \"first.c:twin\", \"second.c:twin\""},
      {"[[recursion]]\nfunction = 'ns::over'\ndepth = 1", ":2: \"ns::over\" is ambiguous"},
      {"[[recursion]]\nfunction = '/(/'\ndepth = 1", ":2: bad pattern"},
      {"[[recursion]]\nfunction = 'walk'\ndeep = 1", ":3: unknown key \"deep\""},
      {"[[recursion]]\nfunction = 'walk'", ":1: [[recursion]] needs depth"},
      {"[[recursion]]\nfunction = 'walk'\ndepth = 0", ":3: the count must be at least 1"},
      {"[[recursion]]\nfunction = 'walk'\ndepth = 1.5", ":3: depth must be a whole number"},
      {"[recursion]\nfunction = 'walk'\ndepth = 1", ":1: recursion must be written [[recursion]]"},
      {"[[indirect]]\nin = 'main'\ntargets = []", ":2: there is no indirect call in main"},
      {"[[indirect]]\nin = 'dispatch'\ntargets = [\n'/^none/']", ":4: no function matches"},
      {"[[indirect]]\nat = 'first.c'\ntargets = []", ":2: at must be \"file:line\""},
      {"[[function]]\naddress = 0x1234567\nbound = 1", ":2: no function matches \"0x1234567\""},
      {"[[function]]\nname = 'main'\nbound = -1", ":3: bound must be a whole number"},
      {"[[stack]]\nentry = 'main'\nlimit = 'bottom - top'", ":3: \"bottom - top\" is negative"},
      {"[[stack]]\nentry = 'main'\nlimit = 'tpo'", ":3: no symbol is named \"tpo\""},
      {"[[stack]]\nentry = 'main'\nlimit = '1 << 62 << 62'", "is too large"},
      {"[[stack]]\nentry = 'main'\nlimit = '" + std::string(99999, '(') + "'", ":3: "},
      {"[[never]]\nchain = ['main']", ":1: a chain needs a caller and a callee"},
      {"\n[[stacks]]", ":2: unknown key \"stacks\""},
      {"[interrupts]\nnesting = 1", ":1: there is no vector table"},
      {"version = 2", ":1: this stackcheck reads version 1"},
      {"\n\nlimit = ", ":3: not TOML"},
      {"\nlimit = \u00e9", ":2: not TOML"},
      {"a = " + std::string(99999, '['), ":1: not TOML"},
      {"[a" + std::string(99999, '.') + "]", ":1: more than 2000 dots"},
  };
  for (const auto& [rules, message] : cases) {
    work_->write("rules.toml", rules);
    const Outcome outcome = work_->run("stackcheck a.elf --policy rules.toml");
    EXPECT_EQ(outcome.status, 2) << message;
    EXPECT_THAT(outcome.err, HasSubstr("rules.toml:"));
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

TEST_F(Policy, SuggestedRulesStayOpenUntilAnswered) {
  // Two recursive functions share each of these names.
  std::string renames;
  std::string source = std::string(kMacros) + "\n.globl main; caller main, \"bl f0\"\n";
  const std::vector<std::string> names = {"plain",    "q\"uo\\te", "\x1b[31m", "\xff\xfe",
                                          "/^plain/", "?",         "0x10",     "a.c:b"};
  for (size_t i = 0; i < 2 * names.size(); ++i) {
    const std::string name = "f" + std::to_string(i);
    const std::string next = i + 1 < 2 * names.size() ? "bl f" + std::to_string(i + 1) : "nop";
    source += "caller " + name + ", \"cbz r0, 1f; bl " + name + "; 1:\", \"" + next + "\"\n";
    if (i < names.size() + 1)
      renames += " --redefine-sym '" + name + "=" + names[i % names.size()] + "'";
  }
  work_->write("odd.s", source);
  work_->mustRun(
      "arm-none-eabi-gcc -mcpu=cortex-m3 -nostdlib -emain odd.s -o odd.elf && llvm-objcopy-22" +
      renames + " odd.elf");
  std::string rules = work_->run("stackcheck init odd.elf").out;
  EXPECT_EQ(checkWith(rules, "odd.elf").stacks.at(0).causes.size(), 2 * names.size());
  rules = work_->mustRun("sed 's/^depth = .*/depth = 2/' rules.toml");
  EXPECT_EQ(checkWith(rules, "odd.elf").stacks.at(0).bound, 8 + 2 * names.size() * 2 * 8);

  const std::string stacks = "a.elf --entry decode --entry rom";
  EXPECT_THAT(checkWith(work_->run("stackcheck init " + stacks).out, stacks).causes(),
              ElementsAre("dynamic decode", "external 0x1fff1ff0"));
  rules = work_->mustRun("sed 's/\"?\"/8/' rules.toml");
  EXPECT_THAT(checkWith(rules, stacks).causes(), IsEmpty());
}

TEST_F(Policy, IndirectCallsByLineAndByInlinedFunction) {
  work_->write("lines.c", R"(void (*volatile hook)(void);
    void small(void) { volatile char bytes[40]; bytes[0] = 0; }
    void big(void) { volatile char bytes[400]; bytes[0] = 0; }
    static inline void inlined(void) { hook(); }
    int main(void) {
      hook();
      inlined();
      return 0;
    })");
  work_->mustRun("arm-none-eabi-gcc -mcpu=cortex-m3 -O2 -g -nostdlib -emain lines.c -o lines.elf");
  const JsonReport report = checkWith(
      "[[indirect]]\nat = 'lines.c:6'\ntargets = ['small']\n"
      "[[indirect]]\nin = 'inlined'\ntargets = ['big']",
      "lines.elf");
  const std::vector<ReportedCall>& calls = report.function("main").calls;
  EXPECT_THAT(calls.at(0).targets, ElementsAre(report.function("small").address));
  EXPECT_THAT(calls.at(1).targets, ElementsAre(report.function("big").address));
  EXPECT_EQ(calls.at(1).method, "policy");
}

TEST_F(Policy, MarkersStateRulesAndChangeNoLoadableByte) {
  work_->write("marked.c", R"(
    #include "stackcheck.h"
    #define DEPTH (2 + 1U)
    #define KEPT __attribute__((noinline))
    volatile int sink;
    void (*volatile hook)(void);
    #ifdef __cplusplus
    extern "C"
    #endif
    void grows(void);
    KEPT static void walk(int n) { if (n) walk(n - 1); sink = n; }
    STACKCHECK_RECURSION(walk, DEPTH);
    KEPT void array(int n) { volatile char bytes[n]; bytes[0] = 0; sink = bytes[0]; }
    STACKCHECK_DYNAMIC(array, 64);
    void discarded(void) {}
    STACKCHECK_BOUND(discarded, 1);
    int main(void) { walk(sink); array(sink); hook(); grows(); return 0; }
    STACKCHECK_TARGETS(main, walk, array);
    STACKCHECK_LIMIT(main, 4 * 256);
  )");
  work_->write("grows.S", R"(
    #include "stackcheck.h"
    .globl grows; .type grows, @function
    grows: sub $100000, %rsp; add $100000, %rsp; ret
    STACKCHECK_CHECKS_STACK(grows)
    .section .note.GNU-stack, "", @progbits
  )");
  work_->mustRun(
      "mkdir -p off && sed -n 's/^\\(#define STACKCHECK_[A-Z_]*[A-Z]\\)(.*/\\1(...)/p' " +
      sourcePath("checker/policy/include/stackcheck.h").string() + " > off/stackcheck.h");
  for (const std::string compiler : {"gcc", "gcc -flto", "g++ -fuse-ld=gold",
                                     "clang-22 -flto -fuse-ld=lld", "clang-22 -fuse-ld=mold"}) {
    SCOPED_TRACE(compiler);
    const auto build = [&](const std::string& headers, const std::string& image) {
      work_->mustRun(compiler + " -O1 -static -nostdlib -Wl,-emain -ffunction-sections -I" +
                     headers + " -Wl,--gc-sections,--build-id=none marked.c grows.S -o " + image +
                     " && llvm-objcopy-22 -O binary " + image + " " + image + ".bin");
    };
    build(sourcePath("checker/policy/include").string(), "on.elf");
    build("off", "off.elf");
    EXPECT_EQ(work_->run("cmp on.elf.bin off.elf.bin").status, 0);
    const JsonReport report = check(*work_, "on.elf");
    EXPECT_EQ(report.verdict, "fits");
    EXPECT_EQ(report.stack("main").limit, 1024);
    EXPECT_THAT(report.assumptions, Contains(HasSubstr("marked.c:12: walk is active at most 3")));
    EXPECT_THAT(report.notes, Contains(HasSubstr("discarded")));
    EXPECT_NE(check(*work_, "off.elf").verdict, "fits");
  }
}

TEST_F(Policy, AMarkerNamesOnlyItsOwnFilesStaticFunction) {
  const std::string helper =
      "__attribute__((used)) static void helper(void) { volatile char b[400]; b[0] = 0; }\n";
  work_->write("one.c", "#include \"stackcheck.h\"\n" + helper +
                            "STACKCHECK_BOUND(helper, 7);\n"
                            "static inline void gone(void) {}\nSTACKCHECK_BOUND(gone, 7);\n");
  work_->write("two.c", helper + "__attribute__((used)) static void gone(void) {}\n");
  work_->mustRun("arm-none-eabi-gcc -O1 -c one.c two.c -I" +
                 sourcePath("checker/policy/include").string());
  const auto frame = [](const std::string& name) {
    return check(*work_, "one.o two.o --entry " + name).stacks.at(0).bound;
  };
  EXPECT_EQ(frame("one.c:helper"), 7);
  EXPECT_EQ(frame("two.c:helper"), 400);
  EXPECT_EQ(frame("gone"), 0);
}

}  // namespace
}  // namespace stackcheck::test
