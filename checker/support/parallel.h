#pragma once

#include <cstddef>
#include <functional>

namespace stackcheck {

// The number of threads that parallelFor may use: STACKCHECK_THREADS, or else every core.
unsigned workerCount();

// Calls body(index, worker) for each index below `count`, with worker < workerCount(). No two calls
// with the same worker overlap. The body must not throw.
void parallelFor(size_t count, const std::function<void(size_t index, unsigned worker)>& body);

}  // namespace stackcheck
