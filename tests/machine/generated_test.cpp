// Bounds of generated programs against their depth in the emulator. The seed picks the program, the
// core, the compiler and its flags. A failure is rebuilt with the command in its message, and
// STACKCHECK_KEEP names a folder for the programs that fail.
#include <gtest/gtest.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <random>

#include "tests/machine/generator.h"
#include "tests/machine/run.h"

namespace stackcheck::test {
namespace {

constexpr const char* kCommon =
    " -w -ffreestanding -fno-stack-protector -I$TESTDATA/machine/programs";

struct Build {
  const Core& core;
  std::string command;
};

Build chooseBuild(unsigned seed) {
  const Core& core = allCores()[seed % allCores().size()];
  const bool clang = seed / allCores().size() % 2 == 1;
  std::mt19937 random(~seed);
  const auto oneIn = [&](unsigned count) { return random() % count == 0; };
  const bool hosted = core.gcc.find("linux") != std::string::npos;
  const bool riscv = core.machine == Machine::RiscV32 || core.machine == Machine::RiscV64;

  std::string flags = std::array{" -O0", " -O2", " -Os", " -Oz"}[random() % 4];
  if (oneIn(4)) flags += " -flto";
  if (oneIn(4) && (hosted || !clang) && core.name != "m0")
    flags += !clang && seed % 3 == 0 ? " -fstack-check" : " -fstack-clash-protection";
  if (oneIn(4)) flags += " -fno-omit-frame-pointer";
  if (oneIn(2)) flags += " -g";
  if (oneIn(2) && riscv) flags += " -msave-restore";
  if (oneIn(3) && core.cortexM) flags += clang ? " -mexecute-only" : " -mpure-code";
  if (hosted) flags += oneIn(2) ? " -fPIC" : " -fno-pic";
  const std::string name(core.name);
  return {core, (clang ? core.clang + " -fuse-ld=lld" : core.gcc) + flags + kCommon +
                    " -nostdlib -static -Wl,-e,start p.c " + name + ".o $(cat " + name +
                    ".libgcc) -o p.elf"};
}

class Survey {
 public:
  explicit Survey(bool withPointers) : withPointers_(withPointers) {}

  void run(unsigned count) {
    const unsigned first = setting("STACKCHECK_SEED", 0);
    for (unsigned seed = first; seed < first + count; ++seed) tryProgram(seed);
    std::cout << count << " programs: " << low << " low, " << unknown << " unknown, " << equal
              << " equal, " << close << " within 10%; " << mustBeEqual << " had to be equal\n";
  }

  unsigned low = 0, unknown = 0, equal = 0, close = 0, mustBeEqual = 0;

 private:
  void prepare(const Core& core) {
    const std::string name(core.name);
    if (std::filesystem::exists(workspace_.path(name + ".o"))) return;
    workspace_.mustRun(core.gcc + kCommon + " -O2 -c $TESTDATA/machine/programs/memory.c -o " +
                       name + ".o && " + core.gcc + " -print-libgcc-file-name >" + name +
                       ".libgcc");
  }

  void tryProgram(unsigned seed) {
    const Build build = chooseBuild(seed);
    const GeneratedProgram program = generateProgram(seed, withPointers_);
    std::string fault;
    try {
      prepare(build.core);
      workspace_.write("p.c", program.source);
      workspace_.mustRun(build.command);
      fault = judge(check(workspace_, "p.elf --entry start"),
                    runProgram(build.core, workspace_.path("p.elf"), "start"), program);
    } catch (const std::exception& error) {
      fault = error.what();
    }
    if (fault.empty()) return;
    ADD_FAILURE() << "seed " << seed << ": " << fault << "\n  " << build.command;
    for (const char* file : {"p.c", "p.elf"}) keep(workspace_.path(file), std::to_string(seed));
  }

  std::string judge(const JsonReport& report, const Trace& trace, const GeneratedProgram& program) {
    const std::optional<int64_t> bound = report.function("start").bound;
    if (!bound) {
      ++unknown;
      // With pointers, it counts against the share that is close.
      return withPointers_ ? "" : "no bound: " + llvm::join(report.causes(), ", ");
    }
    low += *bound < trace.depth;
    equal += *bound == trace.depth;
    close += *bound >= trace.depth && *bound * 10 <= trace.depth * 11;
    const std::string figures =
        "bound " + std::to_string(*bound) + ", depth " + std::to_string(trace.depth);
    if (*bound < trace.depth) return "LOW: " + figures;
    if (const auto missed = missedTargets(report, trace); !missed.empty())
      return "MISSED: " + missed[0];
    // The path through a routine of libgcc depends on its operands.
    const auto isLibrary = [](const std::string& name) {
      return name.starts_with("__") && !name.starts_with("__riscv") && !name.starts_with("__x86");
    };
    if (withPointers_ || program.realigns ||
        std::ranges::any_of(report.stack("start").chain, isLibrary))
      return "";
    ++mustBeEqual;
    return *bound == trace.depth ? "" : "not equal: " + figures;
  }

  const bool withPointers_;
  Workspace workspace_;
};

TEST(GeneratedPrograms, DirectCallsGetTheirExactDepth) {
  Survey(/*withPointers=*/false).run(setting("STACKCHECK_PROGRAMS", 2 * allCores().size()));
}

TEST(GeneratedPrograms, IndirectCallsKeepEveryTarget) {
  const unsigned count = setting("STACKCHECK_PROGRAMS", 2 * allCores().size());
  Survey survey(/*withPointers=*/true);
  survey.run(count);
  EXPECT_GE(survey.close * 100, count * 95);
}

}  // namespace
}  // namespace stackcheck::test
