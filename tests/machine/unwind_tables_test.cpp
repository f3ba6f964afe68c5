// Frames of whole C libraries against their call frame information. The tables are not the whole
// truth, so a frame may be larger, but it must never be smaller.
#include <gtest/gtest.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <map>

#include "checker/analysis/load.h"
#include "checker/frames/recover.h"
#include "tests/machine/cores.h"
#include "tests/support/workspace.h"

namespace stackcheck::test {
namespace {

using llvm::StringRef;

struct Library {
  const char* name;
  const char* core;
  // As readelf names it.
  const char* stackPointer;
  const char* archives;
  Bytes callPush = 0;
};

constexpr const char* kNewlib = "-lc -lm -lgcc -Wl,--no-whole-archive -lnosys";
constexpr const char* kPicolibc =
    "--specs=picolibc.specs "
    "-Wl,--no-gc-sections,--defsym=__flash_size=0x400000,--defsym=__ram_size=0x100000 -lc -lgcc";
constexpr const char* kGlibc = "-Wl,--defsym=_DYNAMIC=0 -lc";

constexpr Library kLibraries[] = {
    {"NewlibThumb1", "m0", "r13", kNewlib},      {"NewlibThumb2", "m4f", "r13", kNewlib},
    {"NewlibA32", "arm9", "r13", kNewlib},       {"PicolibcRV32", "rv32", "sp", kPicolibc},
    {"GlibcX86_64", "x86_64", "rsp", kGlibc, 8}, {"GlibcI386", "i386", "esp", kGlibc, 4},
    {"GlibcAArch64", "aarch64", "sp", kGlibc},   {"GlibcRV64", "rv64-linux", "sp", kGlibc},
};

// From each address on, how far the tables put the stack pointer below the frame's base. It is
// empty between FDEs, and where they count from another register.
using Rows = std::map<Address, std::optional<Bytes>>;

Rows readRows(StringRef readelfOutput, const std::string& stackPointer, Bytes callPush) {
  Rows rows;
  bool inFde = false;
  for (const StringRef line : llvm::split(readelfOutput, '\n')) {
    const auto [first, last] = line.split(" pc=").second.split("..");
    Address begin = 0;
    Address end = 0;
    if (line.contains(" CIE")) inFde = false;
    if (!first.getAsInteger(16, begin) && !last.getAsInteger(16, end)) {
      inFde = true;
      rows[begin] = callPush;
      rows.try_emplace(end);
    } else if (const auto [place, rules] = line.split(' ');
               inFde && !place.getAsInteger(16, begin)) {
      StringRef rule = rules.split(' ').first;
      Bytes offset = 0;
      const bool known = rule.consume_front(stackPointer + '+') && !rule.getAsInteger(10, offset);
      rows[begin] = known ? std::optional(offset) : std::nullopt;
    }
  }
  return rows;
}

// One FDE may cover several functions.
std::optional<Bytes> frameInRows(const Rows& rows, Address begin, Address end) {
  auto row = rows.upper_bound(begin);
  if (row == rows.begin() || !std::prev(row)->second) return std::nullopt;
  const Bytes first = *std::prev(row)->second;
  Bytes frame = 0;
  for (; row != rows.end() && row->first < end; ++row)
    frame = std::max(frame, row->second.value_or(0) - first);
  return frame;
}

// These helpers of libgcc work on their caller's frame or code, so they mean nothing without one.
bool needsCaller(StringRef name) {
  return name.starts_with("__gnu_thumb1_case_") || name.starts_with("_interwork_") ||
         name.starts_with("_arm_return");
}

// A variable allocation has no fixed frame to find, and a fragment has none of its own.
std::vector<Function> functionsWithFixedFrames(const std::string& file) {
  const Image image = loadImage(std::vector{file}, {});
  std::vector<Function> functions = recoverFrames(image).program.functions;
  std::erase_if(functions, [](const Function& function) {
    return function.fragment || function.external || needsCaller(function.name) ||
           std::ranges::count(function.causes, CauseKind::Dynamic, &Cause::kind) != 0;
  });
  return functions;
}

class UnwindTables : public testing::TestWithParam<Library> {};

TEST_P(UnwindTables, NoFrameIsSmallerAndNearlyAllAreKnown) {
  const Library& library = GetParam();
  const std::string gcc = library.core == StringRef("rv64-linux") ? "riscv64-linux-gnu-gcc"
                                                                  : coreNamed(library.core).gcc;
  const Workspace workspace;
  workspace.write("main.c", "int main(void) { return 0; }");
  workspace.mustRun(
      gcc + " main.c -static -Wl,-z,muldefs,--unresolved-symbols=ignore-all,--whole-archive " +
      library.archives + " -Wl,--no-whole-archive -o all.elf");
  keep(workspace.path("all.elf"), library.name);
  const Rows rows = readRows(workspace.mustRun("readelf --debug-dump=frames-interp all.elf"),
                             library.stackPointer, library.callPush);

  unsigned compared = 0;
  std::vector<std::string> unknown;
  const std::vector<Function> functions = functionsWithFixedFrames(workspace.path("all.elf"));
  const size_t counted = functions.size();
  for (const Function& function : functions) {
    if (!function.frameKnown()) {
      unknown.push_back(function.name);
    } else if (const auto inTables =
                   frameInRows(rows, function.address, function.address + function.size)) {
      ++compared;
      EXPECT_GE(function.frame, *inTables) << function.name;
    }
  }
  std::cout << library.name << ": " << counted - unknown.size() << " of " << counted
            << " frames known, " << compared << " compared; unknown: " << llvm::join(unknown, " ")
            << '\n';
  EXPECT_GT(compared, 500U);
  EXPECT_LE(unknown.size() * 1000, counted * 5);
}

INSTANTIATE_TEST_SUITE_P(Libraries, UnwindTables, testing::ValuesIn(kLibraries),
                         [](const auto& info) { return info.param.name; });

class BootLoaders : public testing::TestWithParam<const char*> {};

// With no symbols and no unwind tables, some of what is taken for a function is data.
TEST_P(BootLoaders, MostFramesAreKnown) {
  const std::vector<Function> functions = functionsWithFixedFrames(GetParam());
  const size_t known = std::ranges::count_if(functions, &Function::frameKnown);
  std::cout << GetParam() << ": " << known << " of " << functions.size() << " frames known\n";
  EXPECT_GT(known, 300U);
  EXPECT_GT(known * 5, functions.size() * 4);
}

INSTANTIATE_TEST_SUITE_P(Stripped, BootLoaders,
                         testing::Values("/usr/lib/u-boot/qemu_arm/uboot.elf",
                                         "/usr/lib/u-boot/qemu_arm64/uboot.elf",
                                         "/usr/lib/u-boot/qemu-riscv64/uboot.elf",
                                         "/usr/lib/u-boot/qemu-x86/uboot.elf",
                                         "/usr/lib/u-boot/qemu-x86_64/uboot.elf",
                                         "/usr/lib/riscv64-linux-gnu/opensbi/generic/fw_jump.elf"));

}  // namespace
}  // namespace stackcheck::test
