// The platforms of firmware. Each returns null for an image that isn't its own.
#pragma once

#include "checker/platform/platform.h"

namespace stackcheck {

inline constexpr std::string_view kInterruptStackName = "interrupts";

// Processors. Each adds the main stack first, and treats every other stack as a thread's.
std::unique_ptr<Platform> recogniseCortexM(const Image& image);
std::unique_ptr<Platform> recogniseRiscV(const Image& image);

std::unique_ptr<Platform> recogniseFreeRtos(const Image& image);
std::unique_ptr<Platform> recogniseZephyr(const Image& image);
std::unique_ptr<Platform> recognisePico(const Image& image);

// newlib, newlib-nano and picolibc, whose rules are the files in libraries/.
std::unique_ptr<Platform> recogniseCLibrary(const Image& image);

}  // namespace stackcheck
