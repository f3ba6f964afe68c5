// Inputs are taken in order, as GNU ld does: an archive gives the members that define what is
// undefined so far. What is still undefined at the end is then sought in every archive, as if they
// were all in one group.
#include "linker/objects/resolver.h"

#include <algorithm>
#include <unordered_set>

#include "checker/image/attributes.h"
#include "checker/support/error.h"
#include "linker/objects/archive.h"

namespace stackcheck::objects {
namespace {

enum class Strength : uint8_t { Undefined, Weak, Common, Strong };

Strength strengthOf(const ElfSymbol* symbol) {
  if (symbol == nullptr) return Strength::Undefined;
  if (symbol->section == ElfSymbol::kCommon) return Strength::Common;
  return symbol->binding == STB_GLOBAL ? Strength::Strong : Strength::Weak;
}

class Resolver {
 public:
  Resolution run(std::span<const InputFile> inputs, std::span<const std::string> entryNames) {
    for (const std::string& name : entryNames) require(name);
    for (const InputFile& input : inputs) {
      if (input.isArchive()) {
        archives_.emplace_back(input);
        search(std::span(archives_).last(1));
      } else {
        add(input, true);
      }
    }
    search(archives_);
    const auto defined = [&](const std::string& name) { return result_.globals[name].object; };
    if (archives_.size() == inputs.size() &&
        (entryNames.empty() || !std::ranges::all_of(entryNames, defined))) {
      addWholeArchives();
    }
    if (result_.objects.empty()) throw InputError(inputs[0].path, "the archive holds no objects");
    return std::move(result_);
  }

 private:
  void addWholeArchives() {
    wholeArchives_ = true;
    for (Archive& archive : archives_) {
      for (InputFile& member : archive.takeAll()) add(std::move(member), true);
    }
  }

  void require(std::string_view name) {
    Global& global = result_.globals[name];
    if (!std::exchange(global.required, true) && global.object == nullptr) {
      undefined_.push_back(name);
    }
  }

  void search(std::span<Archive> archives) {
    // A member that is added may append to the list.
    for (size_t i = 0; i < undefined_.size(); ++i) {
      const std::string_view name = undefined_[i];
      for (Archive& archive : archives) {
        if (result_.globals[name].object != nullptr) break;
        if (auto member = archive.takeDefining(name)) add(std::move(*member), false);
      }
    }
    std::erase_if(undefined_, [&](std::string_view name) { return result_.globals[name].object; });
  }

  void add(InputFile file, bool named) {
    Object& object = result_.objects.emplace_back(Object{ElfFile(std::move(file)), named});
    if (object.elf.type != ET_REL) object.elf.fail("a linked file inside an archive");
    refuseMixedMachines(result_.objects.front().elf, object.elf);
    object.symbols = object.elf.symbols(SHT_SYMTAB);
    object.globals.resize(object.symbols.size());
    object.placements.resize(object.elf.sections.size());
    discardRepeatedGroups(object);
    for (size_t i = 0; i < object.symbols.size(); ++i) {
      if (object.symbols[i].binding != STB_LOCAL)
        object.globals[i] = bind(object, object.symbols[i]);
    }
  }

  static std::string_view signatureOf(const Object& object, const ElfSection& group) {
    if (group.info >= object.symbols.size()) object.elf.fail("corrupt section group");
    const ElfSymbol& symbol = object.symbols[group.info];
    return symbol.type == STT_SECTION ? object.elf.section(symbol.section).name : symbol.name;
  }

  void discardRepeatedGroups(Object& object) {
    // The i386 start-up files of glibc share their thunk with compiled code this way.
    constexpr std::string_view kLinkOnce = ".gnu.linkonce.t.";
    const std::vector<ElfSection>& sections = object.elf.sections;
    for (size_t i = 0; i < sections.size(); ++i) {
      const ElfSection& section = sections[i];
      if (section.name.starts_with(kLinkOnce)) {
        object.placements[i].discarded =
            !groups_.insert(section.name.substr(kLinkOnce.size())).second;
      }
      if (section.type != SHT_GROUP) continue;
      ByteReader in = object.elf.reader(section.bytes, "section group");
      if ((in.fixed(4) & GRP_COMDAT) == 0 || groups_.insert(signatureOf(object, section)).second) {
        continue;
      }
      while (in.left() != 0) {
        const uint64_t member = in.fixed(4);
        if (member >= sections.size()) in.fail();
        object.placements[member].discarded = true;
      }
    }
    for (size_t i = 0; i < sections.size(); ++i) {
      if ((sections[i].flags & SHF_LINK_ORDER) != 0 && sections[i].link < sections.size()) {
        object.placements[i].discarded |= object.placements[sections[i].link].discarded;
      }
    }
  }

  Global* bind(const Object& object, ElfSymbol& symbol) {
    refuseSlimObject(object.elf.input, symbol.name);
    symbol.name = symbol.name.substr(0, symbol.name.find("@@"));
    Global& global = result_.globals[symbol.name];
    if (!symbol.defined() || (symbol.inSection() && object.placements[symbol.section].discarded)) {
      if (symbol.binding != STB_WEAK || symbol.defined()) require(symbol.name);
      return &global;
    }
    const Strength strength = strengthOf(&symbol);
    if (strength == Strength::Common) global.commonSize = std::max(global.commonSize, symbol.size);
    if (strength > strengthOf(global.symbol)) {
      global.object = &object;
      global.symbol = &symbol;
    } else if (strength == Strength::Strong && !isSameDefinition(global, object, symbol)) {
      // Members of a library may be alternatives that no link takes together.
      if (wholeArchives_) return nullptr;
      object.elf.fail("duplicate definition of " + std::string(symbol.name) + ", which " +
                      global.object->elf.input.path + " also defines");
    }
    return &global;
  }

  static bool isSameDefinition(const Global& global, const Object& object,
                               const ElfSymbol& symbol) {
    return global.symbol->section == symbol.section && global.symbol->value == symbol.value &&
           (global.object == &object || symbol.section == ElfSymbol::kAbsolute);
  }

  Resolution result_;
  std::vector<Archive> archives_;
  std::vector<std::string_view> undefined_;
  std::unordered_set<std::string_view> groups_;
  bool wholeArchives_ = false;
};

}  // namespace

Resolution resolve(std::span<const InputFile> inputs, std::span<const std::string> entryNames) {
  return Resolver().run(inputs, entryNames);
}

}  // namespace stackcheck::objects
