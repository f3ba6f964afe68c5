#pragma once

#include "checker/image/image.h"

namespace stackcheck {

// Each adds the ranges and landing pads of one table. The image's sections must be relocated.
void readEhFrame(Image& image, Address address, ByteSpan bytes, std::string_view path);
void readArmIndex(Image& image, Address address, ByteSpan bytes, std::string_view path);

}  // namespace stackcheck
