// The command, on each kind of file that people link.
#include "tests/image/fixture.h"
#include "tests/support/report.h"

namespace stackcheck::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class Inputs : public ImageTest {
 protected:
  ReportedStack stackOf(const std::string& inputs, const std::string& entry) const {
    return check(*this, inputs + " --entry " + entry).stacks.at(0);
  }

  int64_t boundOf(const std::string& inputs, const std::string& entry) const {
    const ReportedStack stack = stackOf(inputs, entry);
    EXPECT_TRUE(stack.bound) << inputs << ": " << stack.causes.at(0).message;
    return stack.bound.value_or(-1);
  }
};

TEST_F(Inputs, AnObjectWithItsArchivesHasTheBoundOfItsImage) {
  const char* const compilers[] = {
      "gcc -DTHREADS",
      "gcc -fPIC -fno-plt",
      "gcc -fno-pie",
      "i686-linux-gnu-gcc -DTHREADS",
      "i686-linux-gnu-gcc -fno-pie",
      "aarch64-linux-gnu-gcc -DTHREADS",
      "aarch64-linux-gnu-gcc -fpic",
      "riscv64-linux-gnu-gcc -fPIC",
      "riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32 -msave-restore",
      "arm-none-eabi-gcc -mcpu=cortex-m0",
      "arm-none-eabi-gcc -mcpu=cortex-m4 -mpure-code",
      "arm-none-eabi-gcc -mcpu=cortex-a7 -marm",
  };
  for (const std::string compiler : compilers) {
    SCOPED_TRACE(compiler);
    mustRun(compiler +
            " -Os -g -fno-stack-protector -c $TESTDATA/inputs/*.c && rm -f leaf.a && "
            "llvm-ar-22 rcs leaf.a leaf.o && " +
            compiler + " -nostdlib -static -e start mixed.o leaf.a -lgcc -o image");
    const int64_t bound = boundOf("image", "start");
    EXPECT_GE(bound, 1200);
    EXPECT_EQ(boundOf("mixed.o leaf.a $(" + compiler + " -print-libgcc-file-name)", "start"),
              bound);
  }
}

TEST_F(Inputs, ObjectsBranchBetweenA32AndThumb) {
  write("a.s", R"(.syntax unified; .arch armv7-a
    .macro function name, mode; .section .text.\name; .\mode; .align 2; .global \name
      .type \name, %function; \name:
    .endm
    function a, arm; push {r4, lr}; bl b; pop {r4, pc}
    function b, thumb; push {r3-r5, lr}; bl c; pop {r3-r5, pc}
    function c, arm; b d
    function d, thumb; b.w e
    function e, arm; sub sp, #64; add sp, #64; bx lr
  )");
  mustRun("arm-none-eabi-as a.s -o a.o");
  EXPECT_EQ(boundOf("a.o", "a"), 8 + 16 + 64);
}

TEST_F(Inputs, AMissingCalleeIsExternal) {
  mustRun(
      "gcc -O2 -c $TESTDATA/inputs/mixed.c && gcc -shared -fPIC $TESTDATA/inputs/mixed.c -o a.so");
  for (const char* input : {"mixed.o", "a.so"}) {
    const ReportedStack stack = stackOf(input, "start");
    EXPECT_EQ(stack.verdict, "unproven");
    EXPECT_THAT(stack.causes,
                Contains(testing::AllOf(testing::Field(&ReportedCause::kind, "external"),
                                        testing::Field(&ReportedCause::function, "leaf"))));
  }
}

TEST_F(Inputs, HowAProgramIsLinkedDoesNotChangeItsBound) {
  write("main.c", "int leaf(char*); int main(int n, char** v) { return leaf(v[n]) + 1; }");
  for (const std::string compiler :
       {"gcc", "i686-linux-gnu-gcc", "aarch64-linux-gnu-gcc", "riscv64-linux-gnu-gcc"}) {
    SCOPED_TRACE(compiler);
    mustRun(compiler + " -O2 -g -fPIC -c main.c $TESTDATA/inputs/leaf.c && " + compiler +
            " -shared leaf.o -o libleaf.so && " + compiler +
            " -static -nostdlib -e main main.o leaf.o -o static");
    const int64_t bound = boundOf("static", "main");
    EXPECT_GE(bound, 1000);
    for (const std::string options : {"-pie -gz main.o leaf.o", "-no-pie main.o -L. -lleaf",
                                      "-pie -Wl,-z,now main.o -L. -lleaf"}) {
      mustRun(compiler + " " + options + " -o a");
      EXPECT_EQ(boundOf("a libleaf.so", "main"), bound) << options;
    }
  }
}

TEST_F(Inputs, EveryLinkersPltIsFollowed) {
  write("main.c", "int leaf(char*); int main(int n, char** v) { return leaf(v[n]) + 1; }");
  mustRun(
      "gcc -O2 -fcf-protection -c main.c && gcc -O2 -shared $TESTDATA/inputs/leaf.c -o libleaf.so");
  const int64_t leaf = boundOf("libleaf.so", "leaf");
  for (const std::string linker :
       {"bfd -Wl,-z,ibtplt", "gold", "lld -B/usr/lib/llvm-22/bin", "mold"}) {
    mustRun("gcc main.o -L. -lleaf -o a -fuse-ld=" + linker);
    // main aligns the stack with one word, and its call pushes another.
    EXPECT_EQ(boundOf("a libleaf.so", "main"), leaf + 16) << linker;
  }
  EXPECT_THAT(check(*this, "a libleaf.so").assumptions,
              Contains(HasSubstr("binds symbols lazily")));
}

TEST_F(Inputs, AStrippedImageKeepsItsBounds) {
  for (const std::string compiler :
       {"gcc -static", "gcc -static-pie", "arm-none-eabi-gcc -mcpu=cortex-m3"}) {
    SCOPED_TRACE(compiler);
    mustRun(compiler +
            " -O2 -nostdlib -e start $TESTDATA/inputs/*.c -lgcc -o a && "
            "llvm-strip-22 a -o stripped");
    write("bare", withoutSectionTable(readFile(path("stripped"))));
    const ReportedFunction start = check(*this, "a").function("start");
    ASSERT_TRUE(start.bound);
    for (const char* input : {"stripped", "bare"}) {
      const JsonReport report = check(*this, input);
      const auto same =
          std::ranges::find(report.functions, start.address, &ReportedFunction::address);
      ASSERT_NE(same, report.functions.end()) << input;
      EXPECT_EQ(same->bound, start.bound) << input;
    }
  }
}

TEST_F(Inputs, ACatchBlockCounts) {
  for (const std::string compiler :
       {"g++", "clang-22 --target=i386-linux", "clang-22 --target=aarch64-linux",
        "clang-22 --target=riscv64-linux", "arm-none-eabi-g++ -mcpu=cortex-m3"}) {
    mustRun(compiler +
            " -O2 -fPIC -c $TESTDATA/inputs/catch.cpp && ld.lld-22 -shared catch.o -o a.so");
    for (const char* input : {"catch.o", "a.so"}) {
      EXPECT_GE(stackOf(input, "_ZN3app7guardedEi").known, 20000) << compiler << ", " << input;
    }
  }
  EXPECT_THAT(run("stackcheck a.so --entry _ZN3app7guardedEi --limit 1K").out,
              HasSubstr("app::recover"));
}

TEST_F(Inputs, Rust) {
  write("demo.rs", R"(
    #[inline(never)]
    fn large(n: usize) -> u8 {
        let mut bytes = [0u8; 30000];
        unsafe { std::ptr::write_volatile(&mut bytes[n], 1); std::ptr::read_volatile(&bytes[7]) }
    }
    fn main() { println!("{}", large(std::env::args().count())); })");
  mustRun("rustc -O -g demo.rs");
  const JsonReport report = check(*this, "demo");
  const auto large = std::ranges::find_if(report.functions, [](const ReportedFunction& function) {
    return function.name.find("4demo5large") != std::string::npos;
  });
  ASSERT_NE(large, report.functions.end());
  EXPECT_THAT(large->frame,
              testing::Optional(testing::AllOf(testing::Ge(30000), testing::Lt(30100))));
  EXPECT_THAT(run("stackcheck why " + large->name + " demo").out, HasSubstr("demo::large"));
}

}  // namespace
}  // namespace stackcheck::test
