#include "checker/support/output.h"

#include <llvm/Support/Error.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/raw_ostream.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "checker/support/error.h"

namespace stackcheck {
namespace {

namespace fs = llvm::sys::fs;

void require(std::error_code error, const std::string& name) {
  if (error) throw InputError(name, "can't write: " + error.message());
}

// While it lives, a closed pipe or a cap on file size fails the write instead of killing the
// process. It is scoped so that the commands that `link` runs don't inherit it.
class IgnoredSignal {
 public:
  explicit IgnoredSignal(int number) : number_(number), previous_(std::signal(number, SIG_IGN)) {}
  ~IgnoredSignal() { std::signal(number_, previous_); }

 private:
  int number_;
  void (*previous_)(int);
};

class Stream : public llvm::raw_fd_ostream {
 public:
  Stream(int descriptor, bool owned) : raw_fd_ostream(descriptor, owned) {
    constexpr size_t kBufferBytes = 1 << 16;
    SetBufferSize(kBufferBytes);
  }
  // The base class aborts on an error that is still set.
  ~Stream() override {
    flush();
    clear_error();
  }

  bool has_colors() const override {
    const char* setting = std::getenv("NO_COLOR");
    return (setting == nullptr || *setting == '\0') && raw_fd_ostream::has_colors();
  }
};

void writeDescriptor(int descriptor, bool owned, const std::string& name, const Writer& write) {
  const IgnoredSignal closedPipe(SIGPIPE);
  const IgnoredSignal tooLarge(SIGXFSZ);
  Stream out(descriptor, owned);
  write(out);
  out.flush();
  require(out.error(), name);
}

void replaceFile(const std::string& path, const Writer& write) {
  // A symbolic link stays one, and a file keeps its permissions.
  llvm::SmallString<256> target;
  if (fs::real_path(path, target)) target = path;
  auto file = fs::TempFile::create(target + ".%%%%%%.tmp");
  if (!file) require(llvm::errorToErrorCode(file.takeError()), path);
  try {
    if (const auto mode = fs::getPermissions(target)) {
      require(fs::setPermissions(file->FD, *mode), path);
    }
    writeDescriptor(file->FD, /*owned=*/false, path, write);
  } catch (...) {
    llvm::consumeError(file->discard());
    throw;
  }
  require(llvm::errorToErrorCode(file->keep(target)), path);
}

}  // namespace

void writeOutput(const std::string& path, const Writer& write) {
  if (path.empty() || path == "-" || path == "/dev/stdout") {
    writeDescriptor(STDOUT_FILENO, /*owned=*/false, "standard output", write);
  } else if (path == "/dev/stderr") {
    writeStandardError(write);
  } else if (fs::exists(path) && !fs::is_regular_file(path)) {
    int descriptor = -1;
    require(fs::openFileForWrite(path, descriptor, fs::CD_OpenExisting), path);
    writeDescriptor(descriptor, /*owned=*/true, path, write);
  } else {
    replaceFile(path, write);
  }
}

void refuseToOverwrite(const std::string& path, const std::vector<std::string>& inputs) {
  if (!fs::is_regular_file(path)) return;
  for (const std::string& input : inputs) {
    if (fs::equivalent(path, input)) throw InputError(path, "is read, so -o won't overwrite it");
  }
}

void writeStandardError(const Writer& write) {
  writeDescriptor(STDERR_FILENO, /*owned=*/false, "standard error", write);
}

}  // namespace stackcheck
