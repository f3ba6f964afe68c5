#include "checker/cli/progress.h"

#include <unistd.h>

#include <condition_variable>
#include <cstdio>

#include "checker/support/text.h"

namespace stackcheck {

Progress::Progress(const std::string& work) {
  if (isatty(STDERR_FILENO) == 0) return;
  // A line that wraps can't be written over.
  constexpr size_t kWidth = 60;
  ticker_ = std::jthread([text = shortened(work, kWidth)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    int width = 0;
    for (int seconds = 1; !stopped.wait_for(lock, stop, std::chrono::seconds(1),
                                            [&] { return stop.stop_requested(); });
         ++seconds) {
      width = std::fprintf(stderr, "\r%s: %d s", text.c_str(), seconds);
    }
    if (width > 0) std::fprintf(stderr, "\r%*s\r", width, "");
  });
}

}  // namespace stackcheck
