#include "tests/machine/cores.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <vector>

namespace stackcheck::test {
namespace {

Core arm(std::string_view name, const std::string& flags) {
  return {name, Machine::Arm, "arm-none-eabi-gcc " + flags,
          "clang-22 --target=arm-none-eabi -fshort-enums " + flags, name.starts_with('m')};
}

Core riscv(std::string_view name, Machine machine, const std::string& flags) {
  const std::string triple = machine == Machine::RiscV32 ? "riscv32" : "riscv64";
  return {name, machine, "riscv64-unknown-elf-gcc " + flags,
          "clang-22 --target=" + triple + "-unknown-elf " + flags};
}

Core hosted(std::string_view name, Machine machine, const std::string& triple) {
  return {name, machine, triple + "-gcc", "clang-22 --target=" + triple};
}

}  // namespace

std::span<const Core> allCores() {
  static const std::vector<Core> kCores{
      arm("m0", "-mthumb -mcpu=cortex-m0"),
      arm("m3", "-mthumb -mcpu=cortex-m3"),
      arm("m4f", "-mthumb -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16"),
      arm("m33", "-mthumb -mcpu=cortex-m33 -mfloat-abi=hard -mfpu=fpv5-sp-d16"),
      arm("arm9", "-marm -march=armv5te"),
      // Its libraries are Thumb, so calls to them interwork.
      arm("a32", "-marm -march=armv7-a -mfloat-abi=hard -mfpu=neon"),
      hosted("aarch64", Machine::AArch64, "aarch64-linux-gnu"),
      riscv("rv32", Machine::RiscV32, "-march=rv32imac -mabi=ilp32"),
      riscv("rv64", Machine::RiscV64, "-march=rv64imafdc -mabi=lp64d"),
      hosted("i386", Machine::I386, "i686-linux-gnu"),
      hosted("x86_64", Machine::X86_64, "x86_64-linux-gnu"),
  };
  return kCores;
}

const Core& coreNamed(std::string_view name) {
  const auto found = std::ranges::find(allCores(), name, &Core::name);
  if (found == allCores().end()) throw std::runtime_error("no core " + std::string(name));
  return *found;
}

void keep(const std::filesystem::path& file, const std::string& name) {
  const char* folder = std::getenv("STACKCHECK_KEEP");
  if (!folder || !exists(file)) return;
  copy_file(file, std::filesystem::path(folder) / (name + file.extension().string()),
            std::filesystem::copy_options::overwrite_existing);
}

unsigned setting(const char* variable, unsigned otherwise) {
  const char* text = std::getenv(variable);
  return text ? std::stoul(text) : otherwise;
}

}  // namespace stackcheck::test
