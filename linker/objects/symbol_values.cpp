#include "linker/objects/symbol_values.h"

namespace stackcheck::objects {
namespace {

Address addressOf(const Object& object, const ElfSymbol& symbol, const Global* global) {
  if (symbol.inSection()) return object.placements[symbol.section].address + symbol.value;
  const bool common = symbol.section == ElfSymbol::kCommon && global != nullptr;
  return common ? global->commonAddress : symbol.value;
}

}  // namespace

void SymbolValues::addSymbols(const Object& object) {
  for (size_t i = 0; i < object.symbols.size(); ++i) {
    const ElfSymbol& symbol = object.symbols[i];
    const Global* global = object.globals[i];
    if (!symbol.defined() || (global != nullptr && global->symbol != &symbol)) continue;
    if (symbol.inSection() && (object.placements[symbol.section].discarded ||
                               !object.elf.sections[symbol.section].allocated())) {
      continue;
    }
    builder_.addSymbol(symbol, addressOf(object, symbol, global),
                       object.named && symbol.binding != STB_LOCAL);
  }
  builder_.endSymbolTable();
}

SymbolValue SymbolValues::valueOf(const Object& object, uint32_t index) {
  if (index >= object.symbols.size()) object.elf.fail("corrupt relocation table");
  const Global* global = object.globals[index];
  if (global != nullptr && global->object == nullptr) {
    const std::string_view name = object.symbols[index].name;
    const auto provided = layout_.provided.find(std::string(name));
    if (provided != layout_.provided.end()) return {provided->second};
    if (global->required) return {builder_.importAddress(name, false)};
    missing_.insert(name);
    return {0, SymbolValue::Missing};
  }
  const Object& home = global != nullptr ? *global->object : object;
  const ElfSymbol& symbol = global != nullptr ? *global->symbol : object.symbols[index];
  if (symbol.inSection() && home.placements[symbol.section].discarded) {
    return {0, SymbolValue::Discarded};
  }
  const Address address = addressOf(home, symbol, global);
  if (symbol.type == STT_GNU_IFUNC) return {builder_.resolvedAddress(address)};
  return {address, symbol.type == STT_FUNC ? SymbolValue::Function : SymbolValue::Other,
          symbol.size};
}

}  // namespace stackcheck::objects
