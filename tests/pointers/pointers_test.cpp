// Which functions each indirect call gets, and when it is a cause. That no target is missed is
// tested against the emulator, in testdata/machine/pointers.txt.
#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/report.h"

namespace stackcheck::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kCommon = R"(
  #define NOINLINE __attribute__((noipa))
  #define TARGET(name) NOINLINE int name(int x) { return x + __COUNTER__; }
  #define HIDE(p) ({ __typeof__(p) q = (p); __asm__ volatile("" : "+r"(q) :: "memory"); q; })
  typedef int Function(int);
  void* memcpy(void*, const void*, __SIZE_TYPE__);
  volatile int zero;
  TARGET(one) TARGET(two) TARGET(three)
)";

// Makes the analysis give up telling apart whatever is passed to `mingle`.
constexpr const char* kCrowd = R"(
  void* volatile crowd;
  NOINLINE void* mingle(void* object) { crowd = object; return crowd; }
  #define TEN(x) x x x x x x x x x x
  NOINLINE void gather(void) { TEN(TEN({ static int some[2]; *(int*)mingle(some) = (int)crowd; })) }
)";

class Pointers : public testing::Test, public Workspace {
 protected:
  JsonReport analyse(const std::string& source, const std::string& flags = "-g") {
    write("a.c", kCommon + source);
    mustRun("arm-none-eabi-gcc -mcpu=cortex-m3 -O2 -w -nostdlib -Wl,-e,start " + flags +
            " a.c -lc -o a.elf");
    return check(*this, "a.elf --entry start");
  }

  static std::vector<std::string> targets(const JsonReport& report, std::string_view caller) {
    return report.callees(caller, "indirect");
  }

  static std::string methodIn(const JsonReport& report, std::string_view caller) {
    const std::vector<ReportedCall>& calls = report.function(caller).calls;
    return std::ranges::find(calls, "indirect", &ReportedCall::kind)->method;
  }
};

TEST_F(Pointers, FieldsAndObjectsStayApartWithoutDebugInfo) {
  const JsonReport report = analyse(R"(
    struct ops { Function *open, *close; } first, second;
    NOINLINE void set(struct ops* ops, Function* open) { ops->open = open; }
    NOINLINE int open_first(void) { return first.open(1) + 1; }
    NOINLINE int close_first(void) { return first.close(1) + 1; }
    int start(void) {
      set(&first, one), set(&second, two), first.close = three;
      return open_first() + close_first() + second.open(0);
    })",
                                    "");
  EXPECT_THAT(targets(report, "open_first"), ElementsAre("one"));
  EXPECT_THAT(targets(report, "close_first"), ElementsAre("three"));
  EXPECT_THAT(targets(report, "start"), ElementsAre("two"));
  EXPECT_EQ(methodIn(report, "start"), "flow");
}

TEST_F(Pointers, ACopyLoopKeepsFieldsAndCallersApart) {
  const JsonReport report = analyse(R"(
    struct pair { Function *a, *b; } in = {one, two}, other = {three, three}, out, other_out;
    NOINLINE void copy(volatile char* to, const char* from, int size) { while (size--) *to++ = *from++; }
    int start(void) {
      copy((char*)&out, (char*)&in, sizeof in), copy((char*)&other_out, (char*)&other, sizeof in);
      return out.b(1) + 1;
    })",
                                    "");
  EXPECT_THAT(targets(report, "start"), ElementsAre("two"));
}

TEST_F(Pointers, TypesNarrowWhatTheFlowHasLost) {
  const std::string source = std::string(kCrowd) + R"(
    NOINLINE void other_type(char* text) { zero = *text; }
    NOINLINE void cast(long long value) { zero = value > 0; }
    struct a { Function* call; } a = {one}, b;
    struct c { void (*call)(char*); } c = {other_type};
    int start(void) {
      gather(), mingle(&b), mingle(&c);
      b.call = (Function*)cast;
      struct a* found = mingle(&a);
      return found->call(1) + 1;
    })";
  const JsonReport typed = analyse(source);
  EXPECT_THAT(targets(typed, "start"), ElementsAre("cast", "one"));
  EXPECT_EQ(methodIn(typed, "start"), "type");
  EXPECT_THAT(typed.assumptions, Contains(HasSubstr("a type that it has or was stored as")));
}

TEST_F(Pointers, AFixedAddressIsAnExternalCause) {
  EXPECT_THAT(analyse(R"(
    Function* volatile rom = (Function*)0x1fff1ff1;
    int start(void) { return rom(1) + 1; })")
                  .causes(),
              ElementsAre("external 0x1fff1ff0"));
}

TEST_F(Pointers, WhatComesFromOutsideIsACause) {
  for (const char* source :
       {"int start(Function* given) { return given(1) + 1; }",
        "Function* const* volatile table; int start(void) {"
        "  table = *(Function* const**)0x1fff1ff8; return table[2](1) + 1; }",
        "volatile char packet[4]; int start(void) {"
        "  for (int i = zero; i < 4; ++i) packet[i] = *(volatile char*)0x40001000;"
        "  return (*(Function* volatile*)packet)(1) + 1; }",
        "int start(char* base) { return ((Function*)(base + zero))(1) + 1; }"}) {
    EXPECT_THAT(analyse(source).causes(), ElementsAre("indirect start")) << source;
  }
}

TEST_F(Pointers, ATableInRomIsACauseWhereTheFlowIsLost) {
  EXPECT_THAT(analyse(std::string(kCrowd) + R"(
    struct rom { Function* erase; };
    struct device { const struct rom* rom; } device;
    int start(void) {
      gather();
      struct device* first = mingle(&device);
      first->rom = (const struct rom*)0x1fff2000;
      struct device* again = mingle(&device);
      return again->rom->erase(1) + 1;
    })")
                  .causes(),
              ElementsAre("indirect start"));
}

TEST_F(Pointers, ANumberThatTheEntryIsGivenIsNoTarget) {
  const JsonReport report = analyse(R"(
    struct message { int number; Function* call; };
    volatile char ring[16];
    int start(int number) {
      struct message in = {number, one}, out;
      for (int i = 0; i < 8; ++i) ring[(i + zero) & 15] = ((char*)HIDE(&in))[i];
      for (int i = 0; i < 8; ++i) ((char*)HIDE(&out))[i] = ring[(i + zero) & 15];
      return out.call(out.number) + 1;
    })");
  EXPECT_THAT(report.causes(), IsEmpty());
  EXPECT_THAT(targets(report, "start"), ElementsAre("one"));
}

TEST_F(Pointers, ALineNumberThatEqualsAnAddressIsNoTarget) {
  const JsonReport report = analyse(R"(
    __attribute__((section(".low"))) int unlucky(int x) { return x; }
    volatile union { int line; Function* call; } both;
    int start(void) { both.line = 0x1335; both.call = one; return both.call(1) + 1; })",
                                    "-Wl,--section-start=.low=0x1334");
  EXPECT_THAT(targets(report, "start"), ElementsAre("one"));
}

TEST_F(Pointers, ATaskGetsItsArgumentFromTheObjectThatHoldsIt) {
  const JsonReport report = analyse(R"(
    struct job { Function* work; } job = {one}, other = {two};
    struct task { void (*entry)(struct job*); struct job* argument; } volatile task;
    NOINLINE void worker(struct job* given) { zero = given->work(1); }
    int start(void) {
      task.entry = worker, task.argument = &job;
      __asm__ volatile("msr psp, %0; svc 0" :: "r"(&task));
      return other.work(1) + 1;
    })");
  EXPECT_THAT(targets(report, "worker"), ElementsAre("one"));
}

TEST_F(Pointers, APointerThatIsNeverSetCostsNothing) {
  const JsonReport report =
      analyse("Function* volatile hook; int start(void) { return hook ? hook(1) + 1 : 0; }");
  EXPECT_THAT(targets(report, "start"), IsEmpty());
  EXPECT_EQ(report.stack("start").bound, report.function("start").frame);
}

}  // namespace
}  // namespace stackcheck::test
