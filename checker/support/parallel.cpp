#include "checker/support/parallel.h"

#include <llvm/Support/Threading.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <thread>
#include <vector>

namespace stackcheck {

unsigned workerCount() {
  static const unsigned count = [] {
    const char* setting = std::getenv("STACKCHECK_THREADS");
    const auto strategy = llvm::get_threadpool_strategy(setting != nullptr ? setting : "");
    return strategy.value_or(llvm::hardware_concurrency()).compute_thread_count();
  }();
  return count;
}

void parallelFor(size_t count, const std::function<void(size_t, unsigned)>& body) {
  constexpr size_t kItemsWorthAThread = 16;
  const size_t workers = std::min<size_t>(workerCount(), count / kItemsWorthAThread);
  std::atomic<size_t> next = 0;
  const auto work = [&](unsigned worker) {
    for (size_t index = next++; index < count; index = next++) body(index, worker);
  };
  std::vector<std::jthread> threads;
  for (unsigned worker = 1; worker < workers; ++worker) threads.emplace_back(work, worker);
  work(0);
}

}  // namespace stackcheck
