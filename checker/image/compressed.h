#pragma once

#include "checker/image/bytes.h"

namespace stackcheck {

// Whether source lines, types or variables are read from the section with this name.
bool isUsedDebugSection(std::string_view name);

// Expands an SHF_COMPRESSED section into a buffer that is added to `storage`. The result is empty
// if the section is corrupt, or claims more than 2 GiB or 4,096 times its size.
MutableBytes decompress(ByteSpan bytes, unsigned wordSize,
                        std::vector<std::shared_ptr<const void>>& storage);

}  // namespace stackcheck
