// Whole images: bounds against runs in QEMU, and against sums made by hand from the assembly here.
#include <gmock/gmock.h>

#include <map>
#include <sstream>

#include "tests/support/report.h"

namespace stackcheck::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Sizes = std::map<std::string, int64_t>;

constexpr const char* kMain = "main + IRQs";
const std::string kMake = "make -s -f $TESTDATA/firmware/Makefile ";

Sizes limitsOf(const JsonReport& report) {
  Sizes limits;
  for (const ReportedStack& stack : report.stacks) limits[stack.name] = stack.limit.value_or(-1);
  return limits;
}

class Firmware : public testing::Test {
 protected:
  // Builds and runs an example, and checks every mark against its bound.
  JsonReport run(const std::string& example, const std::string& options = "") {
    work_.mustRun(kMake + "-B " + example + ".marks " + options);
    const JsonReport report = check(work_, example + ".elf");
    EXPECT_EQ(report.verdict, "fits") << example << options;
    marks_.clear();
    std::istringstream lines(readFile(work_.path(example + ".marks")));
    std::string name;
    for (int64_t bytes = 0; lines >> name >> bytes;) marks_[name == "main" ? kMain : name] = bytes;
    EXPECT_EQ(marks_.size(), report.stacks.size()) << example << options;
    for (const auto& [stack, mark] : marks_) {
      EXPECT_GE(report.stack(stack).bound, mark) << example << options << ": " << stack;
    }
    return report;
  }

  void expectTight(const JsonReport& report, const std::string& stack) {
    EXPECT_LE(report.stack(stack).bound.value(), marks_.at(stack) * 11 / 10) << stack;
  }

  // `function NAME, BYTES` takes that much stack and returns.
  static constexpr const char* kThumbMacros = R"(
    .syntax unified; .thumb
    .macro begin name; .text; .globl \name; .type \name, %function; .thumb_func; \name:; .endm
    .macro end name; .ltorg; .size \name, . - \name; .endm
    .macro function name, bytes, work=nop
      begin \name; sub sp, #\bytes; \work; add sp, #\bytes; bx lr; end \name
    .endm
    begin spin; b .; end spin
  )";

  void buildArm(const std::string& cpu, const std::string& code, const std::string& script = "") {
    work_.write("a.s", kThumbMacros + code + "\n");
    work_.write("a.ld",
                "ENTRY(reset) SECTIONS { .text 0x8000000 : { *(.vectors) *(.text) *(.rodata) } "
                ".bss 0x20000000 : { . += 0x100; *(.bss) } " +
                    script + " }");
    work_.mustRun("arm-none-eabi-gcc -nostdlib -T a.ld a.s -o a.elf -mcpu=" + cpu);
  }

  void buildRiscV(const std::string& code) {
    work_.write("a.s", R"(
      .macro handler name, bytes, work=nop
        .balign 4; .type \name, @function
        \name: addi sp, sp, -\bytes; \work; addi sp, sp, \bytes; mret; .size \name, . - \name
      .endm
      .globl _start; .option norelax
    )" + code + "\n.bss; .type stack, @object; stack: .space 1024; .size stack, 1024\n");
    work_.mustRun(
        "riscv64-unknown-elf-gcc -march=rv32imac_zicsr -mabi=ilp32 -nostdlib a.s -o a.elf");
  }

  JsonReport checkWith(const std::string& policy, const std::string& image = "a.elf") {
    work_.write("rules.toml", policy);
    return check(work_, image + " --policy rules.toml");
  }

  std::optional<int64_t> mainBound(const std::string& policy = "") {
    return checkWith(policy).stack(kMain).bound;
  }

  Workspace work_;
  Sizes marks_;
};

// The system vectors, all unused but NMI and PendSV, and then the interrupts.
std::string vectors(const std::string& interrupts, const std::string& nmi = "0",
                    const std::string& pendSv = "0") {
  return "\n.section .vectors, \"a\"; .word 0x20001000, reset, " + nmi + "; .space 44; .word " +
         pendSv + ", 0, " + interrupts + "\n";
}

TEST_F(Firmware, NestedInterruptsInQemu) {
  for (const char* board : {"m0", "m3", "m4f", "rv32"}) {
    SCOPED_TRACE(board);
    const std::string example = std::string("nested-") + board;
    const JsonReport report = run(example);
    expectTight(report, kMain);
    work_.mustRun("llvm-strip-22 " + example + ".elf -o stripped.elf");
    EXPECT_EQ(check(work_, "stripped.elf").stack(kMain).bound, report.stack(kMain).bound);
  }
}

TEST_F(Firmware, NewlibNeedsNoRule) {
  EXPECT_THAT(run("logger-m0").assumptions, Contains(HasSubstr("newlib: ")));
  run("logger-m4f");
  run("logger-m4f", "EXTRA='--specs=nano.specs -u _printf_float'");
}

TEST_F(Firmware, FloatsInEveryCLibrary) {
  for (const std::string board : {"m0", "m4f"}) {
    run("numbers-" + board);
    run("numbers-" + board, "EXTRA='--specs=nano.specs -u _printf_float -u _scanf_float'");
    run("numbers-" + board, "EXTRA=--specs=picolibc.specs");
  }
}

TEST_F(Firmware, ALibraryDrivenThroughCallbacks) {
  run("picture-m0");
  run("picture-m4f");
}

TEST_F(Firmware, TasksInQemu) {
  const Sizes sizes = {{kMain, 4096},    {"plain", 512},   {"static", 384},
                       {"wrapped", 400}, {"float", 480},   {"cmsis", 600},
                       {"local", 640},   {"default", 800}, {"IDLE", 320}};
  for (const char* board : {"m3", "m4f"}) {
    for (const char* options : {"", "OPTIMISE='-O2 -flto'"}) {
      SCOPED_TRACE(std::string(board) + options);
      const JsonReport report = run(std::string("tasks-") + board, options);
      EXPECT_EQ(limitsOf(report), sizes);
      for (const char* task : {"plain", "static", "wrapped", "float"}) expectTight(report, task);
    }
  }
}

TEST_F(Firmware, CreationsThatAreNotConstantAreCauses) {
  work_.write("app.c", R"(
    #include "kernel.h"
    void interrupt_low(void) {}
    void interrupt_high(void) {}
    static uint32_t idle[80], small[50];
    static Task records[2];
    void vApplicationGetIdleTaskMemory(Task** t, uint32_t** s, uint32_t* n) {
      *t = records; *s = idle; *n = 80;
    }
    static void one(void* p) { for (;;) { (void)p; yield(); } }
    static void two(void* p) { for (;;) { USE_STACK(8); (void)p; yield(); } }
    volatile unsigned words; TaskFunction volatile chosen;
    NOINLINE void launch(void) { xTaskCreate(chosen, "any", 64, 0, 1, 0); }
    int main(void) {
      xTaskCreate(one, "sized", words, 0, 1, 0);
      xTaskCreateStatic(two, "bytes", sizeof small, 0, 1, small, records + 1);
      launch();
      vTaskStartScheduler();
    })");
  work_.mustRun(
      "F=$TESTDATA/firmware; arm-none-eabi-gcc -mcpu=cortex-m3 -Os -nostartfiles -I$F "
      "-T$F/cortex_m.ld $F/cortex_m.c $F/marks.c $F/kernel.c app.c -o a.elf");
  const JsonReport report = check(work_, "a.elf");
  EXPECT_THAT(report.causes(), ElementsAre("task launch", "task main"));
  EXPECT_EQ(report.stack("bytes").limit, 200) << "the array, not 200 words";
  EXPECT_EQ(checkWith(work_.run("stackcheck init a.elf").out).causes(), report.causes());
  EXPECT_EQ(checkWith("[[stack]]\nentry = 'one'\nlimit = 256\n"
                      "[[stack]]\nentry = 'two'\nlimit = 200\ncreated_in = 'launch'")
                .verdict,
            "fits");
}

TEST_F(Firmware, EachVectorNestsUpToTheLevelsOfTheCore) {
  const std::string code =
      "function reset, 16; function a, 8; function b, 24; function c, 40; function d, 56\n"
      "function nmi, 72" +
      vectors("a, b, c, d, d, spin, spin", "nmi");
  const int64_t always = 16 + (72 + 36) + 36;
  buildArm("cortex-m0", code);
  EXPECT_EQ(mainBound(), always + 56 + 56 + 40 + 24 + 4 * 36);
  buildArm("cortex-m3", code);
  EXPECT_EQ(mainBound(), always + 56 + 56 + 40 + 24 + 8 + 5 * 36);
  EXPECT_EQ(mainBound("[interrupts]\nlevels = [['a', 'd'], ['b', 'c']]"),
            always + 56 + 40 + 2 * 36);
  EXPECT_EQ(mainBound("[interrupts]\nlevels = [['c', 'd']]"), always + 56 + 24 + 8 + 3 * 36);
  EXPECT_EQ(mainBound("[interrupts]\nnesting = 1"), always + 56 + 36);
  EXPECT_EQ(check(work_, "a.elf --entry main=100").stack(kMain).verdict, "over");

  work_.write("rules.toml", "[interrupts]\nlevels = [['a', 'reset']]");
  EXPECT_THAT(work_.run("stackcheck a.elf --policy rules.toml").err,
              HasSubstr("rules.toml:2: reset is no interrupt handler"));
}

TEST_F(Firmware, OnlyCodeThatUsesTheFpuHasItsStatePushed) {
  const std::string cpu = "cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16";
  const std::string floats = ", \"vmov s0, r0\"\n";
  buildArm(cpu, "function reset, 16" + floats + "function a, 8" + vectors("a, a"));
  EXPECT_EQ(mainBound(), 16 + 108 + 8 + 36 + 8);
  buildArm(cpu, "function reset, 16" + floats + "function a, 8" + floats + vectors("a, a"));
  EXPECT_EQ(mainBound(), 16 + 108 + 8 + 108 + 8);
}

TEST_F(Firmware, AVectorTableThatMovesKeepsItsHandlers) {
  const std::string reset =
      "function a, 200; begin reset; ldr r0, =0xe000ed08; ldr r1, =table\n"
      "str r1, [r0]; ldr r2, =a; str r2, [r1, #64]; b .; end reset\n";
  buildArm("cortex-m3", reset + ".bss; table: .space 128" + vectors("0"));
  EXPECT_EQ(mainBound(), 200 + 36);
  buildArm("cortex-m3", reset +
                            "function b, 400; .section .rodata; .balign 128\n"
                            "table: .space 64; .word b" +
                            vectors("0"));
  EXPECT_EQ(mainBound(), 400 + 36);
}

TEST_F(Firmware, AnUnknownRtosIsACauseUntilItsTasksAreStated) {
  buildArm("cortex-m3",
           "function reset, 16; function worker, 100\n"
           "begin switch; mrs r0, psp; stmdb r0!, {r2-r11}; ldr r1, =0x20000000; ldr r0, [r1]\n"
           "msr psp, r0; bx lr; end switch" +
               vectors("0", "0", "switch"));
  EXPECT_THAT(check(work_, "a.elf").causes(), ElementsAre("task switch"));
  const std::string rule = "[[stack]]\nentry = 'worker'\nlimit = 512\n";
  EXPECT_EQ(checkWith(rule).stack("worker").bound, 100 + 36 + 40);
  EXPECT_EQ(checkWith(rule + "context = 64").stack("worker").bound, 100 + 36 + 64);
  EXPECT_EQ(checkWith(rule).verdict, "fits");
}

TEST_F(Firmware, LimitsComeFromTheLinkerScript) {
  struct Case {
    const char* script;
    int64_t limit;
    const char* source;
  };
  const Case cases[] = {
      {"__StackTop = 0x20001000; __StackLimit = 0x20000c00;", 1024, "__StackLimit"},
      {"__StackTop = 0x20001000; __StackLimit = 0x20000200; __StackBottom = 0x20000e00;", 512,
       "__StackBottom"},
      {"_estack = 0x20001000; _Min_Stack_Size = 0x600; ._user_heap_stack : { . += 0xe00; }", 1536,
       "_Min_Stack_Size"},
      {"_stack_start = 0x20001000; _stack_end = 0x20000d00;", 768, "_stack_start - _stack_end"},
      {"_stack_end = 0x20001000; _stack_start = 0x20000d00;", 768, "_stack_end - _stack_start"},
      {"__stack = 0x20001000; __stack_size = 0x800; __heap_end = 0x20000c00;", 1024, "__heap_end"},
      {"__stack = 0x20001000; __stack_size = 0x800; .stack : { . += 0x900; }", 2048,
       "__stack_size"},
      {"__StackTop = 0x20001000; __StackLimit = 0x20000000;", 0xf00, ".bss"},
      {"__StackTop = 0x20008000; __StackLimit = 0x20007000;", 0xf00, ".bss"},
      {".stack 0x20000f00 : { . += 0x100; }", 256, "section .stack"},
      {".heap : { . += 0x700; }", 2048, ".heap"},
  };
  for (const Case& test : cases) {
    buildArm("cortex-m3", "function reset, 16" + vectors("0"), test.script);
    const ReportedStack stack = check(work_, "a.elf").stack(kMain);
    EXPECT_EQ(stack.limit, test.limit) << test.script;
    EXPECT_THAT(stack.limitSource, HasSubstr(test.source));
  }
  buildArm("cortex-m3", "function reset, 16; .section .vectors, \"a\"; .word 0x10001000, reset");
  EXPECT_EQ(check(work_, "a.elf").verdict, "no-limit");
}

TEST_F(Firmware, RiscVTraps) {
  const std::string start = "_start: la sp, stack + 1024; addi sp, sp, -32; la t0, ";
  const std::string install = "; csrw mtvec, t0; j .\n";
  buildRiscV(start + "trap" + install + "handler trap, 64");
  EXPECT_EQ(mainBound(), 32 + 64);
  EXPECT_EQ(check(work_, "a.elf").stack(kMain).limit, 1024);

  buildRiscV(start + "trap" + install + "handler trap, 64, \"csrsi mstatus, 8\"");
  EXPECT_THAT(check(work_, "a.elf").causes(), ElementsAre("task trap"));
  EXPECT_EQ(mainBound("[interrupts]\nnesting = 3"), 32 + 3 * 64);

  buildRiscV(
      start + "table + 1" + install +
      ".balign 64; .option norvc; table: j fault; j a; .word 0; j b; j c\n"
      "handler fault, 16; handler a, 64; handler b, 128; handler c, 48, \"csrsi mstatus, 8\"");
  EXPECT_EQ(mainBound(), 32 + 48 + 128 + 16);

  buildRiscV(start + "stack; lw t0, (t0)" + install + "handler trap, 64");
  EXPECT_THAT(check(work_, "a.elf").causes(), ElementsAre("task _start"));
  EXPECT_EQ(mainBound("[interrupts]\nhandlers = ['trap']"), 32 + 64);
}

TEST_F(Firmware, ZephyrsTables) {
  work_.mustRun(
      "F=$TESTDATA/firmware; arm-none-eabi-gcc -mcpu=cortex-m3 -Os -nostdlib -T$F/cortex_m.ld "
      "$F/zephyr_like.c -o a.elf");
  const JsonReport report = check(work_, "a.elf");
  EXPECT_EQ(limitsOf(report), (Sizes{{"interrupts", 2048},
                                     {"main", 1024},
                                     {"idle", 320},
                                     {"sensor", 768},
                                     {"worker_main", 1000}}));
  const auto depth = [&](const char* name) { return report.function(name).bound.value(); };
  EXPECT_EQ(report.stack("sensor").bound, depth("z_thread_entry") + depth("sensor_main") + 36);
  // The wrapper pushes 8 bytes: below each handler, the spurious one, and once by itself.
  EXPECT_EQ(report.stack("interrupts").bound,
            depth("Reset_Handler") + depth("uart_isr") + depth("timer_isr") + 4 * (36 + 8));
}

TEST_F(Firmware, Ubertooth) {
  work_.mustRun(
      "tar -xf /usr/src/ubertooth-firmware-source.tar.gz --strip-components=1 && "
      "for image in bluetooth_rxtx usb_test bootloader; do make -s -C $image elf || exit; done");
  const std::string rom = "[[function]]\naddress = 0x1fff1ff1\nbound = 128\n";
  for (const std::string image : {"bluetooth_rxtx/bluetooth_rxtx.elf", "usb_test/usb_test.elf"}) {
    const JsonReport report = checkWith(rom + "optional = true", image);
    EXPECT_THAT(report.causes(), IsEmpty()) << image;
    const std::string room =
        work_.mustRun("eval $(arm-none-eabi-nm " + image +
                      " | sed -n 's/\\(.*\\) . \\(_StackTop\\|_ebss\\)$/\\2=0x\\1/p');"
                      "echo $((_StackTop - _ebss))");
    EXPECT_EQ(report.stack(kMain).limit, std::stoll(room)) << image;
  }
  EXPECT_THAT(check(work_, "bluetooth_rxtx/bluetooth_rxtx.elf").causes(),
              ElementsAre("external 0x1fff1ff0"));
  const JsonReport boot = check(work_, "bootloader/bootloader.elf");
  EXPECT_THAT(boot.causes(), ElementsAre("external 0x1fff1ff0", "stack-switch main"));
  EXPECT_THAT(boot.function("main").causes.at(0).message, HasSubstr("starts another program"));
  EXPECT_EQ(checkWith(rom + "[[function]]\nname = 'main'\nswitches_stack = true",
                      "bootloader/bootloader.elf")
                .verdict,
            "fits");
}

}  // namespace
}  // namespace stackcheck::test
