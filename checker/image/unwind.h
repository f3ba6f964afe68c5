#pragma once

#include "checker/image/image.h"

namespace stackcheck {

// Each adds the ranges and landing pads of one table. The image's sections must be relocated.
void readEhFrame(Image& image, Address address, ByteSpan bytes, std::string_view path);
void readArmIndex(Image& image, Address address, ByteSpan bytes, std::string_view path);

// Reads the .eh_frame records that lie among other code or data in this section.
void searchForEhFrame(Image& image, const Section& section, std::string_view path);

}  // namespace stackcheck
