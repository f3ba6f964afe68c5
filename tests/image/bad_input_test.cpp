#include <random>

#include "checker/image/bytes.h"
#include "tests/image/fixture.h"
#include "tests/support/read_debug_info.h"

namespace stackcheck::test {
namespace {

using testing::HasSubstr;

class BadInput : public ImageTest {
 protected:
  void expectRefused(const std::string& file, const std::string& cause) const {
    const Outcome outcome = run("ulimit -t 10; stackcheck " + file);
    EXPECT_EQ(outcome.status, 2) << file;
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err,
                testing::AllOf(testing::StartsWith("stackcheck: " + file), HasSubstr(cause)));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  }
};

TEST_F(BadInput, EachWrongKindOfFileIsNamed) {
  write("a.c", "void _start(void) {}");
  write("short.hex", ":00000001");
  write("a.ld", "/* layout */\r\nSECTIONS { }\r\n");
  mustRun(R"(gcc -g -nostdlib a.c -o a && objcopy -O ihex a a.hex && objcopy -O srec a a.srec &&
    objcopy -O pei-x86-64 a a.exe && objcopy --only-keep-debug a a.debug && gzip -k a &&
    head -c 30 a >header && head -c 5000 a >cut && touch empty && mkdir folder && mkfifo pipe &&
    ar rc none.a && gcc -c a.c && ar rcs a.a a.o && head -c 300 a.a >cut.a &&
    cp a.o gone.o && ar rcsT thin.a gone.o && rm gone.o &&
    for target in arm64-apple-macos x86_64-windows mipsel armeb x86_64-linux-gnux32; do
      clang-22 -c a.c --target=$target -o $target.o
    done)");
  const std::pair<const char*, const char*> cases[] = {
      {"absent", "No such file"},
      {"empty", "the file is empty"},
      {"folder", "a directory"},
      {"pipe", "not a regular file"},
      {"a.hex", "an Intel HEX file"},
      {"short.hex", "an Intel HEX file"},
      {"a.srec", "an S-record file"},
      {"a.exe", "a PE file"},
      {"a.gz", "a gzip file"},
      {"a.ld", "a linker script"},
      {"a.c", "a text file"},
      {"a.debug", "only debug info"},
      {"header", "corrupt or cut ELF file"},
      {"cut", "corrupt or cut ELF file"},
      {"cut.a", "corrupt or cut archive"},
      {"none.a", "holds no objects"},
      {"thin.a", "gone.o"},
      {"arm64-apple-macos.o", "a Mach-O file"},
      {"x86_64-windows.o", "a COFF object"},
      {"mipsel.o", "machine MIPS is not supported"},
      {"armeb.o", "big-endian machine ARM is not supported"},
      {"x86_64-linux-gnux32.o", "32-bit ELF for machine X86_64 is not supported"},
  };
  for (const auto& [file, cause] : cases) expectRefused(file, cause);
}

TEST_F(BadInput, SizesPastTheLimitsAreRefused) {
  write("gap.s", ".data; .byte 1; .section .data.b; .balign 0x2000; .byte 2");
  write("huge.s", ".comm huge, 0xffffff00");
  mustRun("as gap.s -o gap.o && as --32 huge.s -o huge.o");
  // An assembler would pad the file as well, so the alignment is raised to 4 GiB afterwards.
  std::string gap = readFile(path("gap.o"));
  gap.replace(gap.rfind(std::string("\0\x20\0\0\0\0\0\0", 8)), 5, "\0\0\0\0\1", 5);
  write("gap.o", gap);
  expectRefused("gap.o", "exceed 2 GiB");
  expectRefused("huge.o", "don't fit in the address space");
}

TEST_F(BadInput, ANumberPaddedPastTenBytesIsRefused) {
  const auto minusOne = [](size_t size) {
    std::vector<uint8_t> bytes(size, 0xff);
    bytes.back() = 0x7f;
    return ByteReader(bytes, 0, "a.elf", "table").sleb();
  };
  EXPECT_EQ(minusOne(10), -1);
  EXPECT_THROW(minusOne(11), InputError);
}

// Anything but an image or an InputError ends the test program.
TEST_F(BadInput, DamageAnywhereIsSurvived) {
  const char* rounds = std::getenv("STACKCHECK_DAMAGE_ROUNDS");
  mustRun(R"(cp $TESTDATA/inputs/*.c . &&
    gcc -O2 -g -fPIC -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro mixed.c -o a.so &&
    clang-22 -O2 -g -gdwarf-4 --target=riscv32 -c mixed.c -o riscv.o &&
    clang-22 -O2 -g --target=aarch64-linux -c $TESTDATA/inputs/catch.cpp &&
    arm-none-eabi-gcc -O2 -g -funwind-tables -c mixed.c leaf.c && ar rcs arm.a mixed.o leaf.o)");
  write("bare.so", withoutSectionTable(readFile(path("a.so"))));
  ASSERT_GT(readDebugInfo(load("a.so")), 0U);
  std::mt19937 random(1);
  for (const char* file : {"a.so", "bare.so", "riscv.o", "catch.o", "arm.a"}) {
    const std::string whole = readFile(path(file));
    int refused = 0;
    testing::internal::CaptureStderr();
    for (int round = rounds == nullptr ? 1000 : std::atoi(rounds); round > 0; --round) {
      std::string bytes = whole;
      for (int count = 1 + random() % 6; count > 0; --count) {
        char& byte = bytes[random() % bytes.size()];
        byte = static_cast<char>(random() % 2 == 0 ? random() : byte + random() % 5 - 2);
      }
      write("damaged", bytes);
      try {
        readDebugInfo(load("damaged"));
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), HasSubstr("damaged"));
        ++refused;
      }
    }
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "") << file;
    EXPECT_GT(refused, 0) << file;
  }
}

}  // namespace
}  // namespace stackcheck::test
