#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>
#include <filesystem>

#include "checker/cli/commands.h"
#include "checker/report/diff.h"
#include "checker/report/saved.h"

namespace stackcheck {
namespace {

Analysis load(const std::string& path, CheckOptions options) {
  std::error_code ignored;
  // Whatever is no report goes to the analysis, which says best what is wrong with it.
  if (!std::filesystem::is_character_file(path, ignored)) {
    const auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                                  /*RequiresNullTerminator=*/false);
    if (auto saved = file ? parseSavedReport((*file)->getBuffer(), path) : std::nullopt) {
      return {std::move(saved->program), std::move(saved->result), std::make_shared<SourceMap>()};
    }
  }
  options.request.inputs = {path};
  Analysis analysis = analyseWithProgress(options);
  analysis.program.name = path;
  return analysis;
}

}  // namespace

int runDiff(const DiffOptions& options) {
  const CheckOptions& check = options.check;
  refuseToOverwrite(check.output, {options.oldFile, options.newFile});
  const Analysis before = load(options.oldFile, check);
  const Analysis after = load(options.newFile, check);
  const Comparison comparison = compare(subjectOf(before), subjectOf(after));
  const auto write = check.format == Format::Json       ? writeDiffJson
                     : check.format == Format::Markdown ? writeDiffMarkdown
                                                        : writeDiffText;
  writeOutput(check.output, [&](Output& out) {
    write(out, comparison, {options.mostGrowth, lengthOf(check.all)});
  });
  const auto exceeds = [&](const StackChange& change) {
    return options.mostGrowth && change.exceeds(*options.mostGrowth);
  };
  return std::ranges::any_of(comparison.stacks, exceeds) ? kExitFail : kExitPass;
}

}  // namespace stackcheck
