#pragma once

#include <optional>

#include "checker/image/image.h"
#include "checker/model/program.h"

namespace stackcheck {

// Sets the limit of a stack that starts at `top`, if the image shows one, and notes the linker
// script's symbols that describe some other stack. With no `top`, those symbols are believed.
void findLimit(const Image& image, std::optional<Address> top, Stack& stack,
               std::vector<std::string>* notes = nullptr);

// The variable that holds this address, or null.
const Symbol* objectHolding(const Image& image, Address address);

}  // namespace stackcheck
