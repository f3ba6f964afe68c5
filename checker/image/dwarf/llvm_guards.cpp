// LLVM's DWARF readers only assert three things, and so crash on corrupt debug info: that a
// LEB128 number starts inside its section, that an integer has a usual size, and that a form
// exists. The linker's --wrap (see CMakeLists.txt) sends their calls through these checks, which
// turn each fault into the failed read that the callers already handle.
#include <llvm/DebugInfo/DWARF/DWARFDataExtractor.h>
#include <llvm/DebugInfo/DWARF/DWARFFormValue.h>

#define WRAP(name, symbol, Result, ...)                 \
  Result real##name(__VA_ARGS__) asm("__real_" symbol); \
  Result wrap##name(__VA_ARGS__) asm("__wrap_" symbol); \
  Result wrap##name(__VA_ARGS__)

namespace stackcheck::dwarf {

using llvm::DataExtractor;

WRAP(Uleb, "_ZNK4llvm13DataExtractor10getULEB128EPmPNS_5ErrorE", uint64_t,
     const DataExtractor* data, uint64_t* offset, llvm::Error* error) {
  uint64_t end = data->size();
  return realUleb(data, *offset > end ? &end : offset, error);
}

WRAP(Sleb, "_ZNK4llvm13DataExtractor10getSLEB128EPmPNS_5ErrorE", int64_t, const DataExtractor* data,
     uint64_t* offset, llvm::Error* error) {
  uint64_t end = data->size();
  return realSleb(data, *offset > end ? &end : offset, error);
}

WRAP(Unsigned, "_ZNK4llvm13DataExtractor11getUnsignedEPmjPNS_5ErrorE", uint64_t,
     const DataExtractor* data, uint64_t* offset, uint32_t size, llvm::Error* error) {
  uint64_t end = data->size();
  const bool usual = size <= 8 && llvm::has_single_bit(size);
  return usual ? realUnsigned(data, offset, size, error) : realUnsigned(data, &end, 1, error);
}

WRAP(
    Value,
    "_ZN4llvm14DWARFFormValue12extractValueERKNS_18DWARFDataExtractorEPmNS_5dwarf10FormParamsEPKNS_"
    "12DWARFContextEPKNS_9DWARFUnitE",
    bool, llvm::DWARFFormValue* value, const llvm::DWARFDataExtractor& data, uint64_t* offset,
    llvm::dwarf::FormParams parameters, const llvm::DWARFContext* context,
    const llvm::DWARFUnit* unit) {
  uint64_t form = value->getForm();
  for (uint64_t at = *offset; form == llvm::dwarf::DW_FORM_indirect;) form = data.getULEB128(&at);
  const bool exists = form <= UINT16_MAX && !llvm::dwarf::FormEncodingString(form).empty();
  return exists && realValue(value, data, offset, parameters, context, unit);
}

}  // namespace stackcheck::dwarf
