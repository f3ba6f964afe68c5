#include "tests/image/fixture.h"

namespace stackcheck::test {
namespace {

using testing::HasSubstr;
using Linked = ImageTest;

const std::string kArm = "arm-none-eabi-gcc -nostdlib -O1 ";
const std::string kHosted[] = {"gcc", "i686-linux-gnu-gcc", "aarch64-linux-gnu-gcc",
                               "riscv64-linux-gnu-gcc"};

TEST_F(Linked, TargetFollowsTheAttributes) {
  write("a.c", "void _start(void) {}");
  const std::string riscV = "clang-22 -nostdlib -fuse-ld=lld --target=riscv32 ";
  const struct {
    std::string command, description, has, lacks;
    bool cortexM;
  } cases[] = {
      {kArm + "-mcpu=cortex-m0", "Cortex-M0", "thumbv6m", "+fp", true},
      {kArm + "-mcpu=cortex-m3", "Cortex-M3", "thumbv7m", "+fp", true},
      {kArm + "-mcpu=cortex-m4 -mfloat-abi=hard", "Cortex-M4", "+fp", "+mve", true},
      {kArm + "-mcpu=cortex-m55 -mfloat-abi=hard", "Cortex-M55", "+mve", "+neon", true},
      {kArm + "-mcpu=cortex-r5 -mthumb", "Arm", "thumbv7a", "+mve", false},
      {riscV + "-march=rv32imac", "RV32IMAC", "+zca", "+zcd", false},
      {riscV + "-march=rv32imafdc", "RV32IMAFDC", "+zcd", "+zcmp", false},
      {riscV + "-march=rv32im_zca_zcmp", "RV32IMC", "+zcmp", "+zcd", false},
  };
  for (const auto& test : cases) {
    SCOPED_TRACE(test.command);
    mustRun(test.command + " a.c -o a");
    const Target target = load("a").target;
    EXPECT_EQ(target.description, test.description);
    EXPECT_EQ(target.cortexM, test.cortexM);
    EXPECT_THAT(target.triple + target.features,
                testing::AllOf(HasSubstr(test.has), testing::Not(HasSubstr(test.lacks))));
  }
}

TEST_F(Linked, FirmwareHasItsRunAddressesAndThumbSymbols) {
  write("a.s", R"(.file "a.s"; .syntax unified; .thumb
    .global _start; .type _start, %function
    _start: nop
    label: bx lr
    table: .word 7
    .section .init_array, "aw"; .word _start
    .data
    variable: .word 9
    .section .stack, ""; bottom: .space 16)");
  write("a.ld", R"(ENTRY(_start) SECTIONS {
    .text 0x100 : { *(.text) *(.init_array) }
    .data 0x20000000 : AT(0x200) { *(.data) }
    .stack 0x20001000 (COPY) : { *(.stack) } })");
  mustRun(kArm + "-mcpu=cortex-m3 -T a.ld a.s -o a");
  const Image image = load("a");
  EXPECT_EQ(image.entry, 0x101U);
  EXPECT_EQ(addressOf(image, "_start"), 0x100U);
  EXPECT_TRUE(symbolOf(image, "_start").thumb && symbolOf(image, "label").thumb);
  EXPECT_EQ(symbolOf(image, "label").file, "a.s");
  EXPECT_EQ(image.symbolNamed("$t"), nullptr);
  EXPECT_EQ(image.mappingAt(0x104), Mapping::Data);
  EXPECT_EQ(image.readConstant(0x104, 4), 7U);
  EXPECT_EQ(image.read(0x20000000, 4), 9U);
  EXPECT_EQ(image.readConstant(0x20000000, 4), std::nullopt);
  EXPECT_EQ(image.read(0x20000002, 4), std::nullopt);
  EXPECT_EQ(addressOf(image, "bottom"), 0x20001000U);
}

TEST_F(Linked, OverlaysAreRefused) {
  write("a.s", ".section .one, \"ax\"; nop; .section .two, \"ax\"; ret");
  write("a.ld", "SECTIONS { OVERLAY 0x1000 : { .one { *(.one) } .two { *(.two) } } }");
  mustRun("as a.s -o a.o && ld -T a.ld a.o -o a");
  EXPECT_THAT(errorOf("a"), HasSubstr(".one and .two overlap at 0x1000"));
}

TEST_F(Linked, PointersAreRelocatedInEveryForm) {
  write("a.c", R"(
    static void local(void) {}
    void absent(void);
    void (*const table[100])(void) = {[0 ... 98] = local, absent};)");
  std::vector<std::string> commands(std::begin(kHosted), std::end(kHosted));
  commands.insert(commands.end(), {kArm, "gcc -Wl,-z,pack-relative-relocs",
                                   "i686-linux-gnu-gcc -Wl,-z,pack-relative-relocs"});
  for (const std::string& command : commands) {
    SCOPED_TRACE(command);
    mustRun(command + " -nostdlib -shared -fPIC a.c -o a.so");
    const Image image = load("a.so");
    EXPECT_EQ(image.kind, ImageKind::SharedLibrary);
    EXPECT_EQ(image.pointerWords->size(), 100U);
    EXPECT_EQ(wordOf(image, "table", 98), addressOf(image, "local"));
    EXPECT_EQ(wordOf(image, "table", 99), addressOf(image, "absent"));
    EXPECT_EQ(image.sectionAt(addressOf(image, "absent")), nullptr);
    EXPECT_TRUE(image.readConstant(addressOf(image, "table"), image.target.wordSize()));
    EXPECT_TRUE(symbolOf(image, "table").exported);
    EXPECT_EQ(std::ranges::count(image.symbols, "table", &Symbol::name), 1);
  }
}

TEST_F(Linked, LibrariesBindInLoadOrderAndByVersion) {
  write("first.c", R"(
    void first(void) {} void shared(void) __attribute__((alias("first"))); void replaced(void) {}
    void (*inLibrary)(void) = replaced;
    void oldOne(void) {} void newOne(void) {}
    __asm__(".symver oldOne, versioned@V1; .symver newOne, versioned@@V2");)");
  write("first.map", "V1 { global: *; }; V2 {} V1;");
  write("second.c", "void second(void) {} void shared(void) __attribute__((alias(\"second\")));");
  write("main.c", R"(
    void shared(void), versioned(void), older(void); void replaced(void) {}
    __asm__(".symver older, versioned@V1");
    void (*table[])(void) = {shared, versioned, older};)");
  mustRun(R"(gcc -nostdlib -shared -fPIC first.c -Wl,--version-script=first.map -o lib1.so &&
    gcc -nostdlib -shared -fPIC second.c -o lib2.so &&
    gcc -nostdlib -e replaced main.c -Wl,--no-as-needed -L. -l1 -l2 -o main)");
  const Image image = load("lib2.so lib1.so main");
  EXPECT_EQ(image.modules[0].path, path("main"));
  EXPECT_EQ(wordOf(image, "table", 0), addressOf(image, "first"));
  EXPECT_EQ(wordOf(image, "table", 1), addressOf(image, "newOne"));
  EXPECT_EQ(wordOf(image, "table", 2), addressOf(image, "oldOne"));
  EXPECT_EQ(wordOf(image, "inLibrary"), image.entry);
}

TEST_F(Linked, ACopiedVariableHoldsTheLibrarysValueOrAnImport) {
  write("lib.c", "void hidden(void) {} void (*const hook)(void) = hidden;");
  write("main.c", "extern void (*const hook)(void); void _start(void) { hook(); }");
  mustRun("gcc -nostdlib -shared -fPIC lib.c -o libh.so && gcc -nostdlib main.c -L. -lh -o main");
  const Image both = load("main libh.so");
  EXPECT_EQ(wordOf(both, "hook"), addressOf(both, "hidden"));
  const Image alone = load("main");
  EXPECT_EQ(alone.readConstant(addressOf(alone, "hook"), 8), std::nullopt);
  EXPECT_EQ(alone.symbols.back().kind, SymbolKind::Import);
  EXPECT_EQ(wordOf(alone, "hook"), alone.symbols.back().address);
}

TEST_F(Linked, StaticStartUpPicksFunctionsAndWritesRelro) {
  write("a.c", R"(
    static void chosen(void) {}
    static void* resolver(void) { return chosen; }
    void picked(void) __attribute__((ifunc("resolver")));
    __attribute__((section(".data.rel.ro"))) long late = 0;
    int main(void) { picked(); })");
  for (const std::string& compiler : std::span(kHosted).first(3)) {
    SCOPED_TRACE(compiler);
    mustRun(compiler + " -static a.c -o a");
    write("bare", withoutSectionTable(readFile(path("a"))));
    const Image image = load("a");
    const auto picked = std::ranges::find(image.resolvedFunctions, addressOf(image, "resolver"),
                                          &ResolvedFunction::resolver);
    ASSERT_NE(picked, image.resolvedFunctions.end());
    EXPECT_EQ(picked->address, addressOf(image, "picked"));
    EXPECT_EQ(image.readConstant(addressOf(image, "late"), image.target.wordSize()), std::nullopt);

    const Image bare = load("bare");
    EXPECT_THAT(bare.resolvedFunctions,
                testing::Contains(testing::Field(&ResolvedFunction::resolver, picked->resolver)));
    EXPECT_EQ(bare.landingPads.size(), image.landingPads.size());
    EXPECT_EQ(bare.unwindRanges.size(),
              std::stoul(mustRun("readelf --debug-dump=frames a | grep -c ' FDE '")));
  }
}

// An exception thrown between `before` and `after` resumes at `pad`.
constexpr const char* kCallSites = R"(
  sites: .byte 0xff, 0xff, 1, 4, before - _start, after - before, pad - _start, 0
)";

TEST_F(Linked, LandingPadsComeWithTheirPushedArguments) {
  write("a.s", std::string(R"(.global _start, _Unwind_Resume
    _start: .cfi_startproc; .cfi_personality 0, _start; .cfi_lsda 0, sites; nop
    before: call _start
    pushed: .cfi_escape 0x2e, 16; call _start
    after: ret
    pad: _Unwind_Resume: ret
    .cfi_endproc
    .section .gcc_except_table, "a")") +
                   kCallSites);
  write("merged.ld", "SECTIONS { .text 0x1000 : { *(.text) *(.gcc_except_table) *(.eh_frame) } }");
  for (const std::string script : {"", "-T merged.ld"}) {
    mustRun("as --32 a.s -o a.o && ld -m elf_i386 a.o -o a " + script);
    const Image image = load("a");
    const auto at = [&](const char* name) { return addressOf(image, name); };
    EXPECT_THAT(image.landingPads,
                testing::ElementsAre(testing::FieldsAre(at("before"), at("pushed"), at("pad"), 0),
                                     testing::FieldsAre(at("pushed"), at("after"), at("pad"), 16)));
  }
}

TEST_F(Linked, ArmLandingPadsComeFromTheIndex) {
  write("a.s", std::string(R"(.thumb; .global _start; .type _start, %function
    _start: .fnstart; .personality _start; .save {r4, lr}; .pad #4000; .save {r8}; nop
    before: bl _start
    after: bx lr
    pad: bx lr
    .handlerdata)") +
                   kCallSites + ".fnend");
  write("merged.ld", R"(SECTIONS { .text 0x1000 : {
    *(.text) *(.ARM.extab) . = ALIGN(4); __exidx_start = .; *(.ARM.exidx) __exidx_end = .; } })");
  for (const std::string script : {"", "-T merged.ld"}) {
    mustRun(kArm + "-mcpu=cortex-m3 a.s -o a " + script);
    const Image image = load("a");
    EXPECT_THAT(image.landingPads, testing::ElementsAre(testing::FieldsAre(
                                       addressOf(image, "before"), addressOf(image, "after"),
                                       addressOf(image, "pad"), 0)));
  }
}

}  // namespace
}  // namespace stackcheck::test
