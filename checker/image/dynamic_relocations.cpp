#include "checker/image/dynamic_relocations.h"

#include <algorithm>

#include "checker/image/sections.h"

namespace stackcheck {
namespace {

enum class Action : uint8_t {
  None,
  Relative,    // bias + addend
  Absolute,    // symbol + addend
  PcRelative,  // symbol + addend - place, in 32 bits
  GotSlot,     // symbol
  PltSlot,     // symbol, read only by a PLT entry
  Resolver,    // what the function at bias + addend returns
  Copy,
  Descriptor  // a function of the loader that finds a thread-local variable, and its argument
};

struct Rule {
  uint32_t type;
  Action action;
};

// Offsets into thread-local storage are never addresses of code, so they are left as they are.
std::span<const Rule> rulesFor(Machine machine) {
  using enum Action;
  static constexpr Rule kArm[] = {
      {R_ARM_RELATIVE, Relative}, {R_ARM_ABS32, Absolute},      {R_ARM_REL32, PcRelative},
      {R_ARM_GLOB_DAT, GotSlot},  {R_ARM_JUMP_SLOT, PltSlot},   {R_ARM_IRELATIVE, Resolver},
      {R_ARM_COPY, Copy},         {R_ARM_TLS_DESC, Descriptor}, {R_ARM_TLS_DTPMOD32, None},
      {R_ARM_TLS_DTPOFF32, None}, {R_ARM_TLS_TPOFF32, None},    {R_ARM_NONE, None}};
  static constexpr Rule kAArch64[] = {
      {R_AARCH64_RELATIVE, Relative},  {R_AARCH64_ABS64, Absolute},
      {R_AARCH64_GLOB_DAT, GotSlot},   {R_AARCH64_JUMP_SLOT, PltSlot},
      {R_AARCH64_IRELATIVE, Resolver}, {R_AARCH64_COPY, Copy},
      {R_AARCH64_TLSDESC, Descriptor}, {R_AARCH64_TLS_DTPMOD64, None},
      {R_AARCH64_TLS_DTPREL64, None},  {R_AARCH64_TLS_TPREL64, None},
      {R_AARCH64_NONE, None}};
  static constexpr Rule kRiscV[] = {
      {R_RISCV_RELATIVE, Relative},  {R_RISCV_32, Absolute},        {R_RISCV_64, Absolute},
      {R_RISCV_JUMP_SLOT, PltSlot},  {R_RISCV_IRELATIVE, Resolver}, {R_RISCV_COPY, Copy},
      {R_RISCV_TLSDESC, Descriptor}, {R_RISCV_TLS_DTPMOD32, None},  {R_RISCV_TLS_DTPMOD64, None},
      {R_RISCV_TLS_DTPREL32, None},  {R_RISCV_TLS_DTPREL64, None},  {R_RISCV_TLS_TPREL32, None},
      {R_RISCV_TLS_TPREL64, None},   {R_RISCV_NONE, None}};
  static constexpr Rule kI386[] = {
      {R_386_RELATIVE, Relative}, {R_386_32, Absolute},         {R_386_PC32, PcRelative},
      {R_386_GLOB_DAT, GotSlot},  {R_386_JUMP_SLOT, PltSlot},   {R_386_IRELATIVE, Resolver},
      {R_386_COPY, Copy},         {R_386_TLS_DESC, Descriptor}, {R_386_TLS_DTPMOD32, None},
      {R_386_TLS_DTPOFF32, None}, {R_386_TLS_TPOFF, None},      {R_386_TLS_TPOFF32, None},
      {R_386_NONE, None}};
  static constexpr Rule kX86_64[] = {
      {R_X86_64_RELATIVE, Relative}, {R_X86_64_64, Absolute},        {R_X86_64_PC32, PcRelative},
      {R_X86_64_GLOB_DAT, GotSlot},  {R_X86_64_JUMP_SLOT, PltSlot},  {R_X86_64_IRELATIVE, Resolver},
      {R_X86_64_COPY, Copy},         {R_X86_64_TLSDESC, Descriptor}, {R_X86_64_DTPMOD64, None},
      {R_X86_64_DTPOFF64, None},     {R_X86_64_TPOFF64, None},       {R_X86_64_NONE, None}};
  switch (machine) {
    case Machine::Arm:
      return kArm;
    case Machine::AArch64:
      return kAArch64;
    case Machine::I386:
      return kI386;
    case Machine::X86_64:
      return kX86_64;
    default:
      return kRiscV;
  }
}

bool bindsLazily(const ElfFile& elf) {
  return !elf.dynamicValue(DT_BIND_NOW) &&
         (elf.dynamicValue(DT_FLAGS).value_or(0) & DF_BIND_NOW) == 0 &&
         (elf.dynamicValue(DT_FLAGS_1).value_or(0) & DF_1_NOW) == 0;
}

class Relocator {
 public:
  Relocator(ImageBuilder& builder, std::span<const LinkedFile> files)
      : builder_(builder),
        image_(builder.image),
        scope_(files),
        rules_(rulesFor(image_.target.machine)),
        wordSize_(image_.target.wordSize()) {}

  void relocate(const LinkedFile& file) {
    const size_t slotsBefore = boundSlots_;
    for (const ElfSection& table : file.elf.sections) {
      if (table.type == SHT_ANDROID_REL || table.type == SHT_ANDROID_RELA ||
          table.type == SHT_ANDROID_RELR) {
        file.elf.fail("Android's packed relocations are not supported");
      }
      if (!table.allocated() || !table.holdsRelocations()) continue;
      file.elf.forEachRelocation(table, [&](const ElfRelocation& next) { apply(file, next); });
    }
    if (boundSlots_ != slotsBefore && bindsLazily(file.elf)) {
      image_.assumptions.push_back(
          file.elf.input.path +
          " binds symbols lazily, and the stack that the loader takes on a function's first call "
          "is not counted. Link with -z now, or run with LD_BIND_NOW=1.");
    }
  }

  // A copy shows the library's relocated bytes, so it comes last.
  void finish() {
    if (copies_.empty()) return;
    if (image_.pointerWords) std::ranges::sort(*image_.pointerWords);
    std::vector<Section> sections;
    std::vector<Address> words;
    for (const auto& [file, relocation] : copies_)
      sections.push_back(copy(*file, relocation, words));
    sections.insert(sections.end(), image_.sections.begin(), image_.sections.end());
    image_.sections = withoutOverlaps(sections);
    for (const Address word : words) notePointer(word);
  }

 private:
  static constexpr uint64_t kMostCopiedBytes = 1 << 28;

  const ElfSymbol& symbolOf(const LinkedFile& file, const ElfRelocation& relocation) const {
    if (relocation.symbol >= file.dynamicSymbols.size()) file.elf.fail("corrupt relocation table");
    return file.dynamicSymbols[relocation.symbol];
  }

  Address bind(const LinkedFile& file, const ElfRelocation& relocation, int64_t addend) {
    if (relocation.symbol == 0) return addend;
    const ElfSymbol& symbol = symbolOf(file, relocation);
    if (const auto found = scope_.find(file, relocation.symbol, false)) {
      const Address address = found->file->addressOf(*found->symbol);
      const bool chosen = found->symbol->type == STT_GNU_IFUNC;
      return (chosen ? builder_.resolvedAddress(address) : address) + addend;
    }
    const bool weak = symbol.binding == STB_WEAK;
    if (weak && scope_.complete()) return addend;
    const bool near = static_cast<uint64_t>(addend + 8) < ImageBuilder::kMadeUpStride;
    return builder_.importAddress(symbol.name, weak) + (near ? addend : 0);
  }

  uint8_t* field(const LinkedFile& file, Address place, unsigned size) {
    const ByteSpan bytes = image_.bytesFrom(place);
    if (bytes.size() < size) {
      file.elf.fail("a relocation at " + hex(place - file.bias) + " lies outside the program");
    }
    // Every section is a view of a private, writable mapping.
    return const_cast<uint8_t*>(bytes.data());
  }

  void notePointer(Address place) {
    if (image_.pointerWords) image_.pointerWords->push_back(place);
  }

  void apply(const LinkedFile& file, const ElfRelocation& relocation) {
    const auto rule = std::ranges::find(rules_, relocation.type, &Rule::type);
    if (rule == rules_.end()) {
      file.elf.fail("unsupported dynamic relocation " + file.elf.relocationName(relocation.type));
    }
    const Action action = rule->action;
    if (action == Action::None) return;
    if (action == Action::Copy) return copies_.push_back({&file, relocation});
    Address place = relocation.offset + file.bias;
    const bool argumentFirst = file.elf.machine == Machine::Arm;
    if (action == Action::Descriptor && argumentFirst) place += wordSize_;
    const unsigned size = action == Action::PcRelative ? 4 : wordSize_;
    uint8_t* bytes = field(file, place, size);
    const int64_t addend =
        relocation.addend ? *relocation.addend : signExtend(loadLittle(bytes, size), size * 8);
    storeLittle(bytes, size, valueOf(action, file, relocation, addend));
    if (action == Action::PltSlot) ++boundSlots_;
    if (action != Action::PltSlot && action != Action::PcRelative && action != Action::Descriptor) {
      notePointer(place);
    }
  }

  uint64_t valueOf(Action action, const LinkedFile& file, const ElfRelocation& relocation,
                   int64_t addend) {
    switch (action) {
      case Action::Relative:
        return file.bias + addend;
      case Action::Absolute:
        return bind(file, relocation, addend);
      case Action::PcRelative:
        return bind(file, relocation, addend) - (relocation.offset + file.bias);
      case Action::Resolver:
        return builder_.resolvedAddress(
            file.bias + (wordSize_ == 4 ? static_cast<uint32_t>(addend) : uint64_t(addend)));
      case Action::Descriptor:
        return builder_.descriptorAddress();
      default:
        return bind(file, relocation, relocation.addend.value_or(0));
    }
  }

  Section copy(const LinkedFile& file, const ElfRelocation& relocation,
               std::vector<Address>& words) {
    const ElfSymbol& symbol = symbolOf(file, relocation);
    const Address place = relocation.offset + file.bias;
    const Section* home = image_.sectionAt(place);
    if (home == nullptr || symbol.size > home->address + home->size - place) {
      file.elf.fail("corrupt copy relocation for " + std::string(symbol.name));
    }
    copiedBytes_ += std::min(symbol.size, kMostCopiedBytes);
    if (copiedBytes_ >= kMostCopiedBytes) file.elf.fail("copy relocations exceed 256 MiB");
    Section result{.name = home->name, .address = place, .size = symbol.size, .writable = true};
    const auto found = scope_.find(file, relocation.symbol, true);
    const Address from = found ? found->file->addressOf(*found->symbol) : 0;
    const Section* source = found ? image_.sectionAt(from) : nullptr;
    if (source == nullptr || symbol.size > source->address + source->size - from) {
      fillWithImport(result, symbol.name, words);
      return result;
    }
    if (!source->bytes.empty()) result.bytes = image_.bytesFrom(from).first(symbol.size);
    result.writable = source->writable || source->setAtStartUp;
    if (image_.pointerWords) {
      for (auto word = std::ranges::lower_bound(*image_.pointerWords, from);
           word != image_.pointerWords->end() && *word - from < symbol.size; ++word) {
        words.push_back(place + (*word - from));
      }
    }
    return result;
  }

  // The library is absent, so any word of its variable may lead to code that isn't here.
  void fillWithImport(Section& section, std::string_view name, std::vector<Address>& words) {
    if (section.size < wordSize_) return;
    auto bytes = std::make_shared<std::vector<uint8_t>>(section.size);
    const Address import = builder_.importAddress(name, false);
    for (uint64_t at = 0; at + wordSize_ <= section.size; at += wordSize_) {
      storeLittle(&(*bytes)[at], wordSize_, import);
      words.push_back(section.address + at);
    }
    section.bytes = *bytes;
    image_.storage.push_back(std::move(bytes));
  }

  ImageBuilder& builder_;
  Image& image_;
  DynamicScope scope_;
  std::span<const Rule> rules_;
  unsigned wordSize_;
  size_t boundSlots_ = 0;
  uint64_t copiedBytes_ = 0;
  std::vector<std::pair<const LinkedFile*, ElfRelocation>> copies_;
};

}  // namespace

void applyDynamicRelocations(ImageBuilder& builder, std::span<const LinkedFile> files) {
  Relocator relocator(builder, files);
  for (const LinkedFile& file : files) relocator.relocate(file);
  relocator.finish();
}

}  // namespace stackcheck
