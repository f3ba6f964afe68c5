#pragma once

#include <optional>

#include "checker/image/image.h"
#include "checker/model/program.h"

namespace stackcheck {

// Sets the limit of a stack that starts at `top`, if the image shows one, and notes the linker
// script's symbols that describe some other stack. With no `top`, those symbols are believed.
void findLimit(const Image& image, std::optional<Address> top, Stack& stack,
               std::vector<std::string>* notes = nullptr);

// The bytes from an address to the end of the writable variable that holds it.
std::optional<Bytes> roomAt(const Image& image, std::optional<Address> address);

}  // namespace stackcheck
