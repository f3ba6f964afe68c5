#include "linker/objects/relocate.h"

#include <algorithm>

#include "linker/objects/branches.h"

namespace stackcheck::objects {
namespace {

std::span<const Rule> rulesFor(Machine machine) {
  switch (machine) {
    case Machine::Arm:
      return armRules();
    case Machine::AArch64:
      return aarch64Rules();
    case Machine::I386:
      return i386Rules();
    case Machine::X86_64:
      return x86_64Rules();
    default:
      return riscVRules();
  }
}

Address page(Address address) { return address & ~Address{0xfff}; }

// One relocation, in the section that it changes.
struct Site {
  const Object& object;
  const ElfSection& section;
  const Object::Placement& placement;
  ElfRelocation relocation;

  Address place() const { return placement.address + relocation.offset; }
  MutableBytes bytes() const { return placement.bytes.subspan(relocation.offset); }

  // Debug info that can't be relocated only costs source lines.
  void refuse(const std::string& cause) const {
    if (!section.allocated() && section.name.starts_with(".debug_")) return;
    object.elf.fail("relocation " + object.elf.relocationName(relocation.type) + " at " +
                    std::string(section.name) + "+" + hex(relocation.offset) + " " + cause);
  }
};

class Relocator {
 public:
  Relocator(ImageBuilder& builder, const Layout& layout, SymbolValues& values)
      : builder_(builder),
        image_(builder.image),
        layout_(layout),
        values_(values),
        machine_(image_.target.machine),
        wordSize_(image_.target.wordSize()),
        interworking_(layout.veneers) {
    for (const Rule& rule : rulesFor(machine_)) {
      std::span<const Rule>& ofType = rules_[rule.type];
      ofType = {ofType.empty() ? &rule : ofType.data(), ofType.size() + 1};
    }
  }

  void relocate(const Object& object, const ElfSection& table) {
    const ElfSection& section = object.elf.section(table.info);
    const Object::Placement& placement = object.placements[table.info];
    if (placement.bytes.empty()) return;
    // The upper half of a RISC-V pair may come after its lower half.
    std::vector<std::pair<Site, const Rule*>> lowerHalves;
    upperHalves_ = {};
    object.elf.forEachRelocation(table, [&](const ElfRelocation& relocation) {
      const Site site{object, section, placement, relocation};
      const auto found = rules_.find(relocation.type);
      if (found == rules_.end()) return site.refuse("is not supported; check the linked image");
      for (const Rule& rule : found->second) {
        if (rule.formula == Formula::PairedLow) {
          lowerHalves.emplace_back(site, &rule);
        } else if (rule.formula != Formula::None) {
          apply(site, rule);
        }
      }
    });
    for (const auto& [site, rule] : lowerHalves) apply(site, *rule);
  }

  void finish() {
    addSection({.name = ".got", .address = layout_.globalOffsetTable}, got_);
    addSection({.name = ".text", .address = layout_.veneers, .executable = true},
               interworking_.veneerBytes());
    std::ranges::copy(interworking_.veneerMappings(), std::back_inserter(image_.mappings));
  }

 private:
  void addSection(Section section, const std::vector<uint8_t>& bytes) {
    if (bytes.empty()) return;
    const auto copy = std::make_shared<std::vector<uint8_t>>(bytes);
    section.bytes = *copy;
    section.size = bytes.size();
    image_.sections.push_back(section);
    image_.storage.push_back(copy);
  }

  Address slotHolding(Address value, bool isPointer) {
    const auto [found, added] = slots_.try_emplace(value, layout_.globalOffsetTable + got_.size());
    if (added) {
      got_.resize(got_.size() + wordSize_);
      storeLittle(&got_[got_.size() - wordSize_], wordSize_, value);
      if (isPointer && value != 0) image_.pointerWords->push_back(found->second);
    }
    return found->second;
  }

  SymbolValue symbolOf(const Site& site, const Rule& rule) {
    if (rule.slot == Slot::ThreadLocal) return {slotHolding(0, false)};
    if (rule.slot == Slot::Descriptor) return {slotHolding(builder_.descriptorAddress(), false)};
    return values_.valueOf(site.object, site.relocation.symbol);
  }

  // Tables that describe the code of a repeated COMDAT group get the mark that linkers leave.
  static void applyDiscarded(const Site& site, const Rule& rule) {
    const std::string_view name = site.section.name;
    if ((site.section.flags & SHF_EXECINSTR) != 0) {
      return site.refuse("refers to a section that a repeated COMDAT group discards");
    }
    // In these lists a pair of zeros would be the end.
    rule.field.write(site.bytes(), name == ".debug_ranges" || name == ".debug_loc" ? 1 : 0);
  }

  // On i386, an instruction with no base register holds the slot's own address.
  bool lacksGotBase(const Site& site, const Rule& rule) const {
    return machine_ == Machine::I386 && rule.slot == Slot::Symbol && site.relocation.offset != 0 &&
           (site.section.flags & SHF_EXECINSTR) != 0 &&
           (site.placement.bytes[site.relocation.offset - 1] & 0xc7) == 0x05;
  }

  void apply(const Site& site, const Rule& rule) {
    const size_t size = site.placement.bytes.size();
    if (site.relocation.offset > size || rule.field.size > size - site.relocation.offset) {
      return site.refuse("lies outside its section");
    }
    if (rule.slot != Slot::None && !site.section.allocated()) return site.refuse("is corrupt");
    SymbolValue symbol = symbolOf(site, rule);
    if (symbol.kind == SymbolValue::Discarded) return applyDiscarded(site, rule);
    if (symbol.kind == SymbolValue::Missing && rule.branch != Branch::None) {
      return replaceWithNoOp(machine_, rule, site.bytes());
    }
    int64_t addend =
        site.relocation.addend ? *site.relocation.addend : rule.field.read(site.bytes());
    if (rule.slot == Slot::Symbol) {
      // AArch64 instructions put the addend in the slot. The others add it to the slot's address.
      const bool inSlot = machine_ == Machine::AArch64 && rule.type != R_AARCH64_GOTPCREL32;
      symbol.address = slotHolding(symbol.address + (inSlot ? std::exchange(addend, 0) : 0), true);
    }
    if (symbol.kind == SymbolValue::Function && !image_.target.cortexM) {
      symbol.address =
          interworking_.redirect(rule.branch, site.bytes(), site.place(), symbol.address);
    }
    store(site, rule, evaluate(site, rule, symbol, addend));
  }

  uint64_t evaluate(const Site& site, const Rule& rule, SymbolValue symbol, uint64_t addend) const {
    const Address target = symbol.address + addend;
    const Address got = layout_.globalOffsetTable;
    switch (rule.formula) {
      case Formula::PcRelative:
        return target - site.place();
      case Formula::Page:
        return page(target) - page(site.place());
      case Formula::FromGot:
        return lacksGotBase(site, rule) ? target : target - got;
      case Formula::FromGotPage:
        return target - page(got);
      case Formula::GotBase:
        return got + addend - site.place();
      case Formula::Size:
        return symbol.size + addend;
      case Formula::Add:
        return rule.field.read(site.bytes()) + target;
      case Formula::Subtract:
        return rule.field.read(site.bytes()) - target;
      case Formula::PairedLow: {
        const auto upper = upperHalves_.find(symbol.address);
        if (upper != upperHalves_.end()) return upper->second + addend;
        site.refuse("has no upper half");
        return 0;
      }
      default:
        return target;
    }
  }

  void store(const Site& site, const Rule& rule, uint64_t value) {
    Field field = rule.field;
    // Addresses wrap round on a 32-bit machine, so 32 bits reach everything.
    if (wordSize_ == 4 && field.range >= 32) field.range = 0;
    if (!field.write(site.bytes(), signExtend(value, wordSize_ * 8))) {
      site.refuse("is out of range before the link; check the linked image");
    }
    if (field.form == Field::Rounded) upperHalves_[site.place()] = value;
    if (rule.formula == Formula::Absolute && field.runs[0].width == wordSize_ * 8 &&
        site.section.allocated() && value != 0) {
      image_.pointerWords->push_back(site.place());
    }
  }

  ImageBuilder& builder_;
  Image& image_;
  const Layout& layout_;
  SymbolValues& values_;
  Machine machine_;
  unsigned wordSize_;
  Interworking interworking_;
  std::unordered_map<uint32_t, std::span<const Rule>> rules_;
  std::vector<uint8_t> got_;
  std::unordered_map<Address, Address> slots_;
  std::map<Address, uint64_t> upperHalves_;
};

}  // namespace

void relocate(ImageBuilder& builder, const Resolution& resolution, const Layout& layout,
              SymbolValues& values) {
  Relocator relocator(builder, layout, values);
  for (const Object& object : resolution.objects) {
    for (const ElfSection& table : object.elf.sections) {
      if (table.type == SHT_CREL || table.type == SHT_RELR) {
        object.elf.fail(
            "packed relocations in an object are not supported; check the linked image");
      }
      if (table.holdsRelocations()) relocator.relocate(object, table);
    }
  }
  relocator.finish();
}

}  // namespace stackcheck::objects
