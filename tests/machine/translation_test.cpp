// Random instructions run in the emulator, and whatever their ops claim must be what happened: each
// register, each stored byte, the flags and the next address.
#include <gmock/gmock.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <random>
#include <set>

#include "checker/isa/translator.h"
#include "tests/machine/prediction.h"

namespace stackcheck::test {
namespace {

struct InstructionSet {
  const char* name;
  const char* core;
  const char* triple;
  const char* features;
  bool thumb = false;

  Target target() const {
    return {coreNamed(core).machine, triple, features, name, coreNamed(core).cortexM};
  }
};

const InstructionSet kInstructionSets[] = {
    {"CortexM", "m33", "thumbv8m.main-none-eabi", "+dsp,+fp-armv8d16", true},
    {"Thumb", "a32", "thumbv7a-none-eabi", "+neon,+vfp4,+hwdiv", true},
    {"A32", "a32", "thumbv7a-none-eabi", "+neon,+vfp4,+hwdiv-arm"},
    {"AArch64", "aarch64", "aarch64-none-elf", "+v8.4a,+crypto"},
    {"RV32", "rv32", "riscv32-unknown-elf", "+m,+a,+f,+d,+c"},
    {"RV64", "rv64", "riscv64-unknown-elf", "+m,+a,+f,+d,+c"},
    {"I386", "i386", "i386-unknown-linux", ""},
    {"X86_64", "x86_64", "x86_64-unknown-linux", ""},
};

constexpr Address kCode = 0x100000;
constexpr Address kCodeEnd = kCode + 0x5000;

class Trial {
 public:
  explicit Trial(const InstructionSet& set)
      : set_(set),
        emulator_(coreNamed(set.core)),
        decoder_(makeDecoder(set.target())),
        translator_(isa::makeTranslator(set.target())) {
    emulator_.map(0, kCode, /*executable=*/false);
    emulator_.map(kCode, kCodeEnd);
    std::vector<uint8_t> noise(kCode);
    std::ranges::generate(noise, std::ref(random_));
    emulator_.write(0, noise);
    emulator_.onStore = [this](Address address, unsigned size) {
      for (unsigned byte = 0; byte < size; ++byte) stored_.insert(address + byte);
    };
  }

  // Tries a new encoding, unless its opcode has had its share.
  void tryOne(unsigned share) {
    const std::vector<uint8_t> bytes = randomEncoding();
    const isa::Translation translation = translator_->translate(bytes, {set_.thumb});
    if (!isComparable(translation, bytes) || tries_[translation.opcodeName]++ >= share) return;
    // The second time, the ops come from the decoder's cache.
    for (int round = 0; round < 2; ++round) {
      const std::string fault = runAndCompare(bytes);
      if (fault.empty()) continue;
      const auto encoding = llvm::ArrayRef(bytes).take_front(translation.instruction.length);
      faults.try_emplace(translation.opcodeName, llvm::toHex(encoding) + ": " + fault);
    }
  }

  std::map<std::string_view, std::string> faults;
  unsigned compared = 0;

 private:
  bool isX86() const { return emulator_.abi().callPush() != 0; }

  std::vector<uint8_t> randomEncoding() {
    std::vector<uint8_t> bytes;
    if (isX86()) {
      if (random_() % 2)
        bytes.push_back(std::array<uint8_t, 4>{0x66, 0x66, 0xf2, 0xf3}[random_() % 4]);
      if (emulator_.abi().wordSize == 8 && random_() % 2) bytes.push_back(0x40 | random_() % 16);
      if (random_() % 2) bytes.push_back(0x0f);
      if (!bytes.empty() && bytes.back() == 0x0f && random_() % 4 == 0)
        bytes.push_back(0x38 | (random_() & 2));
    }
    // Many fields must be all zeros or all ones, and x86's displacements must stay in memory.
    const size_t varied = bytes.size() + (isX86() ? 2 + random_() % 6 : 4);
    while (bytes.size() < varied) {
      const uint64_t bias = random_() % 8;
      bytes.push_back(bias == 0   ? random_() & random_() & random_()
                      : bias == 1 ? random_() | 0x0f
                      : bias == 2 ? random_() | 0xf0
                                  : random_());
    }
    bytes.resize(16);
    return bytes;
  }

  bool isComparable(const isa::Translation& translation, std::span<const uint8_t> bytes) const {
    const auto leavesTheModel = [](const Op& op) {
      return op.kind >= OpKind::SystemCall || op.kind == OpKind::WriteSystem ||
             (op.flags & Op::kThreadLocal);
    };
    if (std::ranges::any_of(translation.ops, leavesTheModel) || translation.nextItState != 0)
      return false;
    // Makers disagree on 16-bit branches, and the emulator takes ret's operand as signed.
    const bool transfers =
        !translation.ops.empty() && translation.ops.back().kind >= OpKind::Branch;
    if (isX86() && transfers && bytes[0] == 0x66) return false;
    if (translation.opcodeName.starts_with("RETI") &&
        bytes[translation.instruction.length - 1] >= 0x80)
      return false;
    const auto isNamed = [&](std::initializer_list<std::string_view> parts) {
      return std::ranges::any_of(
          parts, [&](auto part) { return translation.opcodeName.find(part) != part.npos; });
    };
    // The first change the processor's mode. The emulator takes the others for something else.
    if (isNamed({"CPS", "MSR", "SETEND", "POPF", "_PREFIX", "CDP", "LDC", "STC", "2cr", "4cr",
                 "2dr", "4dr", "VMREAD", "VMWRITE", "XABORT"}))
      return false;
    // It gets these wrong.
    if (isNamed({"EXTRQ", "INSERTQ", "MOVNTS", "mri8"})) return false;
    // It also heeds a REX prefix where processors don't, such as before another prefix.
    const auto isRex = [](uint8_t byte) { return byte >> 4 == 4; };
    const auto isPrefix = [&](uint8_t byte) {
      return isRex(byte) || std::string_view("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3")
                                .contains(static_cast<char>(byte));
    };
    const std::span prefixes(bytes.begin(), std::ranges::find_if_not(bytes, isPrefix));
    const bool earlyRex =
        !prefixes.empty() && std::ranges::any_of(prefixes.first(prefixes.size() - 1), isRex);
    return !isX86() || emulator_.abi().wordSize == 4 ||
           !(earlyRex || isNamed({"MMX_", "AHF", "FSAVE"}));
  }

  // Mostly what can serve as an address or an index.
  uint64_t randomValue() {
    switch (random_() % 4) {
      case 0:
        return random_();
      case 1:
        return random_() % 40;
      default:
        return 0x10000 + random_() % 0x800 * 16;
    }
  }

  std::string runAndCompare(std::span<const uint8_t> bytes) {
    const Address address = kCode + random_() % 0x1000 * 4 + (set_.thumb ? 1 + (random_() & 2) : 0);
    std::vector<Op> ops;
    uint8_t itState = 0;
    const Instruction instruction = decoder_->decode(address, bytes, itState, ops);
    emulator_.reset();
    emulator_.write(address & ~Address{1}, bytes.first(instruction.length));
    emulator_.forgetCode(kCode, kCodeEnd);
    for (const Register reg : emulator_.registers()) emulator_.set(reg, randomValue());
    emulator_.set(emulator_.abi().stackPointer, 0x20000);
    const uint64_t bits = random_();
    emulator_.setFlags({(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0, (bits & 8) != 0});

    const Prediction prediction = predict(emulator_, address, instruction, ops);
    // The emulator aborts on some of what a jump into the middle of the instruction finds.
    if (std::ranges::any_of(prediction.next,
                            [&](Address next) { return next - address < instruction.length; }))
      return "";
    stored_.clear();
    const Address after = (address & ~Address{1}) + instruction.length;
    const bool failed = emulator_.run(address, after, 1) != nullptr && !emulator_.jumpedAway();
    // A later jump must not land in what is left of it.
    emulator_.write(after - instruction.length, std::vector<uint8_t>(instruction.length));
    if (failed || stored_.lower_bound(kCode) != stored_.end()) return "";
    // An instruction that repeats has only begun.
    if (emulator_.pc() == address) return "";
    ++compared;
    return compareRegisters(prediction) + compareMemory(prediction);
  }

  std::string compareRegisters(const Prediction& prediction) const {
    for (const Register reg : emulator_.registers()) {
      const Predicted value = prediction.registers.at(reg);
      if (value && *value != emulator_.get(reg)) {
        return "register " + std::to_string(reg) + " is " + hex(emulator_.get(reg)) + ", not " +
               hex(*value);
      }
    }
    // RISC-V has no flags.
    const bool hasFlags = emulator_.abi().globalPointer == kNoRegister;
    if (hasFlags && prediction.flags && *prediction.flags != emulator_.flags())
      return "wrong flags";
    if (!prediction.next.empty() && std::ranges::count(prediction.next, emulator_.pc()) == 0) {
      return "goes to " + hex(emulator_.pc()) + ", not " + hex(prediction.next.back());
    }
    return "";
  }

  std::string compareMemory(const Prediction& prediction) const {
    for (const Address address : stored_) {
      if (!prediction.storesAnywhere && !prediction.storedBytes.contains(address)) {
        return "also stores at " + hex(address);
      }
    }
    for (const auto& [address, byte] : prediction.storedBytes) {
      if (byte && emulator_.read(address, 1) != *byte)
        return "stores another byte at " + hex(address);
    }
    return "";
  }

  const InstructionSet& set_;
  Emulator emulator_;
  std::unique_ptr<Decoder> decoder_;
  std::unique_ptr<isa::Translator> translator_;
  std::mt19937_64 random_{setting("STACKCHECK_SEED", 1)};
  std::map<std::string_view, unsigned> tries_;
  std::set<Address> stored_;
};

class Translation : public testing::TestWithParam<InstructionSet> {};

TEST_P(Translation, EveryPatternDecidesAnOpcode) {
  EXPECT_THAT(isa::makeTranslator(GetParam().target())->idlePatterns(), testing::IsEmpty());
}

TEST_P(Translation, OpsDoWhatTheEmulatorDoes) {
  Trial trial(GetParam());
  const unsigned share = setting("STACKCHECK_ENCODINGS", 1);
  for (unsigned count = 0; count < 20'000 * share; ++count) trial.tryOne(share);
  for (const auto& [opcode, fault] : trial.faults) ADD_FAILURE() << opcode << ' ' << fault;
  EXPECT_GT(trial.compared, 100U);
  std::cout << GetParam().name << ": " << trial.compared << " instructions compared\n";
}

INSTANTIATE_TEST_SUITE_P(Sets, Translation, testing::ValuesIn(kInstructionSets),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace stackcheck::test
