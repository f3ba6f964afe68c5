#include "tests/image/fixture.h"

namespace stackcheck::test {
namespace {

using testing::HasSubstr;

class Objects : public ImageTest {
 protected:
  void assemble(const std::string& name, const std::string& source) const {
    write(name + ".s", source + "\n");
    mustRun("as " + name + ".s -o " + name + ".o");
  }

  // The byte at what the word `pointer` refers to.
  static uint64_t targetOf(const Image& image, const char* pointer) {
    return image.read(wordOf(image, pointer), 1).value();
  }
};

TEST_F(Objects, StrongBeatsCommonBeatsWeakAndLocalsStayInTheirFile) {
  assemble("a", ".data; .weak f, c; f: c: own: .byte 1; pf: .quad f; pc: .quad c; pa: .quad own");
  assemble("b", ".data; .global f; f: own: .byte 2; pb: .quad own; .comm c, 8");
  for (const char* order : {"a.o b.o", "b.o a.o"}) {
    const Image image = load(order);
    EXPECT_EQ(targetOf(image, "pf"), 2U);
    EXPECT_EQ(targetOf(image, "pc"), 0U);
    EXPECT_EQ(targetOf(image, "pa"), 1U);
    EXPECT_EQ(targetOf(image, "pb"), 2U);
  }
}

TEST_F(Objects, TheFirstComdatGroupIsKept) {
  const std::string group =
      ".section .text.f, \"axG\", @progbits, f, comdat; .global f; f: .cfi_startproc; .byte ";
  assemble("a", group + "1; .cfi_endproc");
  assemble("b", group + "2; .cfi_endproc; .data; p: .quad f");
  const Image image = load("a.o b.o");
  EXPECT_EQ(targetOf(image, "p"), 1U);
  EXPECT_EQ(image.unwindRanges.size(), 1U);
}

TEST_F(Objects, MembersLoadOnDemandFromEveryKindOfArchive) {
  assemble("main", ".data; .weak optional; p: .quad f, optional, absent");
  assemble("f", ".data; .global f; f: .quad g");
  assemble("g", ".data; .global g; g: .byte 1");
  assemble("g2", ".data; .global g; g: .byte 2");
  assemble("optional", ".data; .global optional; optional: .byte 3");
  for (const std::string create : {"ar rcs", "ar rcS", "ar rcsT", "llvm-ar-22 --format=bsd rcs"}) {
    SCOPED_TRACE(create);
    mustRun("rm -f *.a && " + create + " a.a g.o optional.o f.o g2.o && ar rcs early.a g2.o");
    const Image image = load("main.o early.a a.a");
    EXPECT_EQ(targetOf(image, "f"), 1U);
    EXPECT_FALSE(symbolOf(image, "f").exported);
    EXPECT_EQ(wordOf(image, "p", 1), 0U);
    EXPECT_EQ(symbolOf(image, "absent").kind, SymbolKind::Import);
    EXPECT_THAT(image.assumptions,
                testing::ElementsAre(testing::EndsWith("weak symbols: optional.")));
    EXPECT_EQ(targetOf(load("a.a main.o"), "f"), 1U);
    EXPECT_EQ(load("a.a", "g").symbolNamed("f"), nullptr);
    EXPECT_TRUE(symbolOf(load("a.a"), "optional").exported);
  }
}

TEST_F(Objects, AChainThroughTenThousandMembersIsFollowed) {
  assemble("member", ".global f00000; f00000: jmp g00000");
  const std::string member = readFile(path("member.o"));
  std::string archive = "!<arch>\n";
  for (int i = 20000; i < 30000; ++i) {
    std::string bytes = member;
    bytes.replace(bytes.find("f00000"), 6, "f" + std::to_string(i));
    bytes.replace(bytes.find("g00000"), 6, "f" + std::to_string(i - 1));
    char header[80];
    std::snprintf(header, sizeof header, "%-16s%-12d%-6d%-6d%-8d%-10zu`\n", "m.o/", 0, 0, 0, 644,
                  bytes.size());
    archive += header + bytes + (bytes.size() % 2 == 0 ? "" : "\n");
  }
  write("a.a", archive);
  EXPECT_EQ(load("a.a", "f29999").symbols.size(), 10001U);
}

TEST_F(Objects, WhatALinkerWouldRefuseIsAnError) {
  assemble("a", ".global f; f: ret");
  assemble("far", "call far; .set far, 0x123456789abc; .global far");
  assemble("odd", "nop; .reloc 0, R_X86_64_GOTPLT64, f");
  write("f.c", "void f(void) {}");
  mustRun(
      "cp a.o b.o; arm-none-eabi-gcc -c f.c -o arm.o; clang-22 -flto -c f.c -o bc.o;"
      "gcc -flto -c f.c -o slim.o; ar rcs bc.a bc.o; ar rcs slim.a slim.o; ld -e f a.o -o a");
  EXPECT_THAT(errorOf("a.o b.o"), HasSubstr("b.o: duplicate definition of f, which "));
  EXPECT_THAT(errorOf("a.o arm.o"), HasSubstr("arm.o: mixed machines: this is Arm, but "));
  EXPECT_THAT(errorOf("far.o"), HasSubstr(" at .text+0x1 is out of range"));
  EXPECT_THAT(errorOf("odd.o"), HasSubstr("R_X86_64_GOTPLT64 at .text+0x0 is not supported"));
  EXPECT_THAT(errorOf("a.o a"), HasSubstr("link them and check the result"));
  for (const char* input : {"bc.o", "slim.o", "bc.a", "slim.a"}) {
    EXPECT_THAT(errorOf(input), HasSubstr("no machine code yet; check the linked image"));
  }
}

// Each case refers backwards and forwards, near and far, so that every bit of a field is used.
TEST_F(Objects, RelocatedBytesEqualThoseOfLld) {
  const struct {
    std::string target, near, far;
  } cases[] = {
      {"x86_64", "", "call @; lea @+5(%rip), %rax; mov $@, %eax; movq $@-3, %rax; .quad @, @-."},
      {"i386", "", "call @; mov $@+5, %eax; .long @-."},
      {"aarch64", "tbz x1, 3, @",
       "bl @; b @; b.eq @; adr x0, @+1; ldr x0, @; adrp x0, @+4099; add x0, x0, :lo12:@+1;"
       "ldrh w0, [x0, :lo12:@]; ldr w0, [x0, :lo12:@]; movz x0, #:abs_g1:@;"
       "movk x0, #:abs_g0_nc:@; .word @-.; .xword @"},
      {"armv7a", "",
       "bl @; b @; blne @; movw r0, :lower16:@-9; movt r0, :upper16:@-9; .word @, @-.;"
       ".word @(prel31); .thumb; bl @; nop; bl @; nop; .arm"},
      {"thumbv7m", "b.n @",
       "bl @; b.w @; beq.w @; movw r0, :lower16:@+2049; movt r0, :upper16:@+2049;"
       "movs r0, :upper8_15:@; adds r0, :upper0_7:@; adds r0, :lower8_15:@; adds r0, :lower0_7:@"},
      {"riscv32 -march=rv32ic -mno-relax",
       ".reloc ., R_RISCV_RVC_JUMP, @; .half 0xa001; .reloc ., R_RISCV_RVC_BRANCH, @; .half 0xc001;"
       ".reloc ., R_RISCV_BRANCH, @; .word 0x63",
       "call @; tail @; jal @; lla a0, @+2047; sw a0, @, t0; lui a0, %hi(@); lw a0, %lo(@)(a0);"
       "sw a0, %lo(@)(a0); .word @, @-.; .half @-.; .byte @-., 0"},
  };
  for (const auto& test : cases) {
    SCOPED_TRACE(test.target);
    const auto refer = [](std::string text, const std::string& name) {
      for (size_t at = 0; (at = text.find('@')) != text.npos;) text.replace(at, 1, name);
      return text + "\n";
    };
    const auto define = [](const std::string& name) {
      return ".section .text." + name + ", \"ax\"; .balign 4; .global " + name + "; .type " + name +
             ", %function\n" + name + ": nop\n";
    };
    write("a.s", define("first") + ".space 0x5a5a0\n" + define("before") + define("_start") +
                     refer(test.far, "first") + refer(test.near, "before") +
                     refer(test.near, "after") + refer(test.far, "last") + ".balign 4, 0\n" +
                     define("after") + ".space 0x25a58\n" + define("last"));
    mustRun("clang-22 -c a.s --target=" + test.target);
    const Image ours = load("a.o");
    mustRun("ld.lld-22 --no-relax a.o -o a -Ttext=" + hex(addressOf(ours, "first")));
    const Image linked = load("a");
    const Address start = addressOf(ours, "_start");
    ASSERT_EQ(addressOf(linked, "_start"), start);
    for (Address at = start; at + 4 <= addressOf(ours, "after"); at += 2) {
      EXPECT_EQ(hex(*ours.read(at, 2)), hex(*linked.read(at, 2))) << "at +" << at - start;
    }
  }
}

}  // namespace
}  // namespace stackcheck::test
