// Two defences. During the check the output has another name, so no kill can leave it in place.
// During the link, when the linker may outlive this process, a watcher process cleans up after
// both.
#include "linker/quarantine.h"

#include <fcntl.h>
#include <llvm/Support/FileSystem.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "checker/support/error.h"

namespace stackcheck {

namespace fs = std::filesystem;

Quarantine::Quarantine(fs::path output) : output_(std::move(output)) {
  llvm::SmallString<64> name;
  llvm::sys::fs::createUniquePath(".unchecked-%%%%%%%%%%%%", name, /*MakeAbsolute=*/false);
  heldName_ = name.str();
  // While the old file is open its inode can't be reused, so a new file shows even where
  // timestamps are coarse.
  oldFile_ = open(output_.c_str(), O_PATH | O_CLOEXEC);
  if (struct stat status{}; fstat(oldFile_, &status) == 0) before_ = status;
  startWatcher();
}

Quarantine::~Quarantine() {
  if (!released_) discard();
  kill(watcher_, SIGKILL);
  waitpid(watcher_, nullptr, 0);
  close(lifeline_);
  if (oldFile_ >= 0) close(oldFile_);
}

// The link inherits the pipe, so the watcher wakes once this process and the link have both gone.
void Quarantine::startWatcher() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0 || (watcher_ = fork()) < 0) {
    throw InputError(std::string("can't start a process: ") + strerror(errno));
  }
  // In a group of its own, it survives a signal to the whole build.
  setpgid(watcher_, watcher_);
  if (watcher_ == 0) {
    for (const int file : {ends[1], STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      if (file != ends[0]) close(file);
    }
    char byte = 0;
    while (read(ends[0], &byte, 1) != 0) {
    }
    discard();
    _exit(0);
  }
  close(ends[0]);
  lifeline_ = ends[1];
}

// Follows symbolic links, also while they dangle.
fs::path Quarantine::target() const {
  constexpr int kMostLinks = 40;
  fs::path path = output_;
  std::error_code error;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

bool Quarantine::written() const {
  struct stat now{};
  if (stat(output_.c_str(), &now) != 0 || !S_ISREG(now.st_mode)) return false;
  const auto identity = [](const struct stat& file) {
    return std::tuple(file.st_dev, file.st_ino, file.st_size, file.st_mtim.tv_sec,
                      file.st_mtim.tv_nsec);
  };
  return !before_ || identity(now) != identity(*before_);
}

std::string Quarantine::hold() {
  std::error_code error;
  fs::rename(target(), held(), error);
  if (error) throw InputError(output_, "can't set it aside for the check: " + error.message());
  holding_ = true;
  return held();
}

void Quarantine::release() {
  std::error_code error;
  if (holding_) fs::rename(held(), target(), error);
  if (error) throw InputError(output_, "can't put it back after the check: " + error.message());
  released_ = true;
}

void Quarantine::discard() const {
  unlink(held().c_str());
  if (!holding_ && written()) unlink(target().c_str());
}

}  // namespace stackcheck
