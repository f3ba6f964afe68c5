#include <llvm/Support/raw_ostream.h>

#include <algorithm>
#include <filesystem>

#include "checker/cli/commands.h"
#include "checker/support/error.h"
#include "checker/support/text.h"
#include "linker/command.h"
#include "linker/linked_file.h"
#include "linker/quarantine.h"
#include "linker/record.h"

namespace stackcheck {
namespace {

namespace fs = std::filesystem;

bool samePath(const std::string& one, const std::string& other) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(one), ignored) ==
         fs::weakly_canonical(fs::absolute(other), ignored);
}

// Checks the file `held`, and reports on it under the name `output`.
int checkOutput(const LinkOptions& options, const std::string& held, const std::string& output) {
  CheckOptions check = options.check;
  check.request.inputs = {held};
  Analysis analysis = analyseWithProgress(check);
  analysis.program.name = output;
  if (std::ranges::none_of(analysis.program.stacks,
                           [](const Stack& stack) { return stack.limit.has_value(); })) {
    throw InputError(held,
                     "no stack has a limit, so there is nothing to check. Give --limit BYTES, "
                     "--entry NAME=BYTES, or a [[stack]] rule in the policy file");
  }
  writeOutput(options.check.output, [&](Output& out) {
    writeReport(out, analysis, options.check.format, options.check.all);
  });
  const int status = exitStatus(analysis.result.verdict);
  if (status == kExitPass) {
    if (options.note) addRecord(held, analysis.program, analysis.result);
    return status;
  }
  writeStandardError([&](Output& out) {
    // The build's log must say why, wherever the report went.
    if (!options.check.output.empty() || options.check.format != Format::Text) {
      writeReport(out, analysis, Format::Text, options.check.all);
    }
    out << "stackcheck: removed " << printable(output) << ", which failed the check\n";
  });
  return status;
}

int checkInQuarantine(const LinkOptions& options, Quarantine& quarantine,
                      const std::string& output) {
  const std::string held = quarantine.hold();
  try {
    return checkOutput(options, held, output);
  } catch (const InputError& error) {
    std::string message = error.what();
    if (const size_t at = message.find(held); at != std::string::npos) {
      message.replace(at, held.size(), output);
    }
    throw InputError(message + " (removed " + output + ")");
  }
}

}  // namespace

int runLink(const LinkOptions& options) {
  const LinkCommand command = readLinkCommand(options.command);
  const std::string& output = command.output;
  // Build systems probe a toolchain by linking to /dev/null, and no program is left to check.
  if (std::error_code absent; fs::is_character_file(output, absent)) {
    return runCommand(options.command);
  }
  if (!options.check.output.empty() && !output.empty() && samePath(options.check.output, output)) {
    throw InputError(output, "is both the link's output and the report's");
  }

  Quarantine quarantine(output);
  if (const int status = runCommand(options.command); status != 0) return status;
  const bool written = quarantine.written();
  int status = kExitPass;
  if (!command.mayLeaveNoProgram || (written && isLinkedElf(output))) {
    if (!written) {
      throw InputError(output,
                       "the command wrote no such regular file, so nothing was checked. "
                       "Name its output with -o");
    }
    status = checkInQuarantine(options, quarantine, output);
  }
  if (status == kExitPass) quarantine.release();
  return status;
}

}  // namespace stackcheck
