#pragma once

#include "checker/image/builder.h"
#include "checker/image/dynamic_symbols.h"

namespace stackcheck {

// Does what the dynamic loader, or a static program's start-up code, does before main runs. Every
// symbol is bound at once. The builder must hold the files' sections.
void applyDynamicRelocations(ImageBuilder& builder, std::span<const LinkedFile> files);

}  // namespace stackcheck
