#include "checker/image/attributes.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ARMAttributeParser.h>
#include <llvm/Support/RISCVAttributeParser.h>
#include <llvm/TargetParser/RISCVISAInfo.h>

#include <algorithm>
#include <set>

namespace stackcheck {
namespace {

namespace arm = llvm::ARMBuildAttrs;
using Files = std::span<const ElfFile* const>;

// Arm and RISC-V give their attribute sections the same type.
bool parseAttributes(const ElfFile& elf, llvm::ELFAttributeParser& parser) {
  const ElfSection* section = elf.sectionOfType(SHT_ARM_ATTRIBUTES);
  if (section == nullptr || section->bytes.empty()) return false;
  // LLVM stops at a tag or value that it doesn't know, and keeps those before it.
  llvm::consumeError(
      parser.parse({section->bytes.data(), section->bytes.size()}, llvm::endianness::little));
  return true;
}

struct ArmCore {
  unsigned architecture;
  const char* triple;
  const char* features;
  const char* description;
};

// Each runs the code of those before it.
constexpr ArmCore kCortexM[] = {
    {arm::v6_M, "thumbv6m-none-eabi", "", "Cortex-M0"},
    {arm::v6S_M, "thumbv6m-none-eabi", "", "Cortex-M0"},
    {arm::v8_M_Base, "thumbv8m.base-none-eabi", "+8msecext", "Cortex-M23"},
    {arm::v7, "thumbv7m-none-eabi", "", "Cortex-M3"},
    {arm::v7E_M, "thumbv7em-none-eabi", "", "Cortex-M4"},
    {arm::v8_M_Main, "thumbv8m.main-none-eabi", "+8msecext,+dsp", "Cortex-M33"},
    {arm::v8_1_M_Main, "thumbv8.1m.main-none-eabi", "+8msecext,+dsp,+pacbti", "Cortex-M55"}};

struct ArmNeeds {
  const ArmCore* cortexM = nullptr;
  std::optional<unsigned> architecture;
  bool otherProfile = false;
  bool floatingPoint = false;
  bool vectors = false;
  std::string core;
};

void addArmNeeds(ArmNeeds& needs, const ElfFile& elf) {
  llvm::ARMAttributeParser parser;
  if (!parseAttributes(elf, parser)) return;
  const auto value = [&](unsigned tag) { return parser.getAttributeValue(tag).value_or(0); };
  const unsigned architecture = value(arm::CPU_arch);
  const unsigned profile = value(arm::CPU_arch_profile);
  needs.architecture = std::max(needs.architecture.value_or(0), architecture);
  needs.floatingPoint |= value(arm::FP_arch) != 0;
  needs.vectors |= value(arm::MVE_arch) != 0;
  needs.otherProfile |= profile == arm::ApplicationProfile || profile == arm::RealTimeProfile;
  const ArmCore* core = std::ranges::find(kCortexM, architecture, &ArmCore::architecture);
  if (core == std::end(kCortexM)) return;
  if (architecture == arm::v7 && profile != arm::MicroControllerProfile) return;
  if (needs.cortexM != nullptr && core <= needs.cortexM) return;
  needs.cortexM = core;
  const llvm::StringRef name = parser.getAttributeString(arm::CPU_name).value_or("");
  needs.core = name.starts_with_insensitive("cortex-m") ? "Cortex-M" + name.substr(8).str()
                                                        : core->description;
}

// Without attributes, a Cortex-M image still has a stack pointer and then its entry point.
bool hasVectorTable(const ElfFile& elf) {
  constexpr size_t kAlignment = 128;
  if ((elf.entry & 1) == 0 || !elf.dynamic.empty()) return false;
  for (const ElfSection& section : elf.sections) {
    for (size_t at = 0; section.allocated() && at + 8 <= section.bytes.size(); at += kAlignment) {
      const uint64_t stack = loadLittle(&section.bytes[at], 4);
      if (stack != 0 && stack % 4 == 0 && loadLittle(&section.bytes[at + 4], 4) == elf.entry) {
        return true;
      }
    }
  }
  return false;
}

Target armTarget(Files files) {
  ArmNeeds needs;
  for (const ElfFile* elf : files) addArmNeeds(needs, *elf);
  if (!needs.architecture && hasVectorTable(*files[0])) {
    needs = {.cortexM = std::end(kCortexM) - 1, .vectors = true, .core = "Cortex-M"};
  }
  if (needs.cortexM != nullptr && !needs.otherProfile) {
    llvm::SmallVector<llvm::StringRef> features;
    llvm::SplitString(needs.cortexM->features, features, ",");
    if (needs.floatingPoint || needs.vectors) features.push_back("+fp-armv8d16");
    if (needs.vectors) features.push_back("+mve.fp");
    return {Machine::Arm, needs.cortexM->triple, llvm::join(features, ","), needs.core, true};
  }
  // Libraries hold code for newer cores than their attributes claim, and pick it at run time.
  const std::string extensions = "+neon,+hwdiv,+hwdiv-arm,+mp,+trustzone,+virtualization,";
  if (needs.architecture.value_or(0) >= arm::v8_A) {
    return {Machine::Arm, "thumbv8.6a-none-eabi", extensions + "+crypto,+fullfp16", "Armv8"};
  }
  return {Machine::Arm, "thumbv7a-none-eabi", extensions + "+vfp4,+acquire-release", "Arm"};
}

std::set<std::string> riscVFeatures(Files files) {
  std::set<std::string> architectures;
  for (const ElfFile* elf : files) {
    llvm::RISCVAttributeParser parser;
    if (!parseAttributes(*elf, parser)) continue;
    architectures.emplace(parser.getAttributeString(llvm::RISCVAttrs::ARCH).value_or(""));
  }
  std::set<std::string> features;
  for (const std::string& architecture : architectures) {
    auto info =
        llvm::expectedToOptional(llvm::RISCVISAInfo::parseNormalizedArchString(architecture));
    if (!info) continue;
    for (std::string& feature : (*info)->toFeatures()) features.insert(std::move(feature));
  }
  return features;
}

Target riscVTarget(Files files) {
  const bool wide = files[0]->machine == Machine::RiscV64;
  std::set<std::string> features = riscVFeatures(files);
  std::string description = wide ? "RV64" : "RV32";
  if (!features.empty()) description += features.erase("+e") != 0 ? 'E' : 'I';
  for (const char letter : std::string_view("mafdcv")) {
    if (features.contains({'+', letter})) description += llvm::toUpper(letter);
  }
  const auto any = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names, [&](const char* name) { return features.contains(name); });
  };
  // c.fsdsp and Zcmp's cm.push share their encodings. With no word of either, neither decodes.
  const bool passesDoubles = (files[0]->flags & EF_RISCV_FLOAT_ABI) == EF_RISCV_FLOAT_ABI_DOUBLE;
  const bool storesDoubles = (passesDoubles || any({"+d"})) && !any({"+zcmp", "+zcmt", "+zce"});
  features.erase("+c");
  if (storesDoubles) features.insert("+zcd");
  // Assembly often uses more than it declares. These encodings clash with no other extension.
  features.insert({"+m", "+a", "+zca", "+zicsr", "+zifencei", "+zba", "+zbb", "+zbc", "+zbs",
                   "+zicond", "+zicbom", "+zicboz", "+h", "+svinval"});
  if (!any({"+xwchc"})) features.insert("+zcb");
  if (!any({"+zfinx", "+zdinx"})) features.insert({"+f", "+d", "+v", "+zfh", "+zcf"});
  return {files[0]->machine, wide ? "riscv64-unknown-elf" : "riscv32-unknown-elf",
          llvm::join(features, ","), description};
}

Target targetOf(Files files) {
  switch (files[0]->machine) {
    case Machine::Arm:
      return armTarget(files);
    case Machine::AArch64:
      return {Machine::AArch64, "aarch64-none-elf", "+all", "AArch64"};
    case Machine::I386:
      return {Machine::I386, "i386-unknown-linux", "", "i386"};
    case Machine::X86_64:
      return {Machine::X86_64, "x86_64-unknown-linux", "", "x86-64"};
    default:
      return riscVTarget(files);
  }
}

}  // namespace

Target findTarget(Files files) {
  for (const ElfFile* elf : files) refuseMixedMachines(*files[0], *elf);
  return targetOf(files);
}

void refuseMixedMachines(const ElfFile& first, const ElfFile& other) {
  if (first.machine == other.machine) return;
  const auto describe = [](const ElfFile* elf) { return targetOf({&elf, 1}).description; };
  other.fail("mixed machines: this is " + describe(&other) + ", but " + first.input.path + " is " +
             describe(&first));
}

}  // namespace stackcheck
