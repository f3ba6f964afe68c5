#include "linker/command.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/StringSaver.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <optional>

#include "checker/support/error.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

using llvm::StringRef;
using Arguments = llvm::SmallVector<const char*>;
using Words = std::initializer_list<StringRef>;

bool isOneOf(StringRef word, Words words) { return llvm::is_contained(words, word); }

bool startsWithOneOf(StringRef word, Words prefixes) {
  return llvm::any_of(prefixes, [&](StringRef prefix) { return word.starts_with(prefix); });
}

void expandResponseFiles(Arguments& arguments, llvm::StringSaver& saver) {
  llvm::cl::ExpansionContext context(saver.getAllocator(), llvm::cl::TokenizeGNUCommandLine);
  if (llvm::Error error = context.expandResponseFiles(arguments)) {
    throw InputError(llvm::toString(std::move(error)));
  }
}

// Moves what a driver hands on to its linker into a list of its own.
Arguments takeLinkerArguments(Arguments& arguments, llvm::StringSaver& saver) {
  Arguments driver;
  Arguments linker;
  for (size_t index = 0; index < arguments.size(); ++index) {
    StringRef argument = arguments[index];
    if (argument.consume_front("-Wl,")) {
      llvm::SmallVector<StringRef> parts;
      argument.split(parts, ',');
      for (const StringRef part : parts) linker.push_back(saver.save(part).data());
    } else if (argument.consume_front("--for-linker=")) {
      linker.push_back(argument.data());
    } else if (isOneOf(argument, {"-Xlinker", "--for-linker"}) && index + 1 < arguments.size()) {
      linker.push_back(arguments[++index]);
    } else {
      driver.push_back(arguments[index]);
    }
  }
  arguments = std::move(driver);
  return linker;
}

std::optional<std::string> lastOutput(const Arguments& arguments) {
  std::optional<std::string> output;
  for (size_t index = 0; index < arguments.size(); ++index) {
    StringRef argument = arguments[index];
    if (isOneOf(argument, {"-o", "--output"})) {
      if (++index < arguments.size()) output = arguments[index];
    } else if (isOneOf(argument, {"-mllvm", "-Xclang", "-Xassembler", "-plugin-opt", "-z"})) {
      ++index;
    } else if (!startsWithOneOf(argument,
                                {"-objcmt-", "-oformat", "-opt-re", "-orphan-handling"}) &&
               (argument.consume_front("--output=") || argument.consume_front("-o"))) {
      output = argument.str();
    }
  }
  return output;
}

bool isLinker(StringRef program) {
  const StringRef name = baseName(program);
  return name.ends_with("ld") || name.contains("ld.");
}

bool linksPartiallyOrProbes(StringRef argument) {
  return isOneOf(argument, {"-r", "-i", "-Ur", "--relocatable", "-relocatable", "--version",
                            "-version", "--help", "-help", "--target-help", "-V=full"});
}

// Linkers give some of these other meanings.
bool stopsDriverEarly(StringRef argument) {
  return isOneOf(argument, {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-###", "-dumpversion",
                            "-dumpfullversion", "-dumpmachine", "-dumpspecs"}) ||
         startsWithOneOf(argument, {"-print-", "--print-", "--help="});
}

}  // namespace

LinkCommand readLinkCommand(const std::vector<std::string>& command) {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  Arguments own;
  for (const std::string& argument : llvm::drop_begin(command)) own.push_back(argument.c_str());
  expandResponseFiles(own, saver);
  Arguments linker = takeLinkerArguments(own, saver);
  expandResponseFiles(linker, saver);

  LinkCommand result;
  if (const auto output = lastOutput(own)) result.output = *output;
  if (const auto output = lastOutput(linker)) result.output = *output;

  const auto all = llvm::concat<const char*>(own, linker);
  const bool verboseWithNoInput =
      llvm::all_of(all, [](StringRef word) { return word.starts_with("-"); }) &&
      llvm::any_of(all, [](StringRef word) { return isOneOf(word, {"-v", "-V", "--verbose"}); });
  // The -c of a shell hides a whole command, which may well link.
  const bool driver = !isLinker(command.front()) && !StringRef(command.front()).ends_with("sh");
  result.mayLeaveNoProgram = verboseWithNoInput || llvm::any_of(all, linksPartiallyOrProbes) ||
                             (driver && llvm::any_of(own, stopsDriverEarly));
  return result;
}

int runCommand(const std::vector<std::string>& command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command)
    arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  pid_t child = 0;
  int error = posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ);
  int status = 0;
  while (error == 0 && waitpid(child, &status, 0) < 0) error = errno == EINTR ? 0 : errno;
  if (error != 0) throw InputError(command.front(), std::string("can't run: ") + strerror(error));
  constexpr int kSignalled = 128;
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalled + WTERMSIG(status);
}

}  // namespace stackcheck
