#include "checker/cli/commands.h"
#include "checker/cli/progress.h"
#include "checker/report/formats.h"
#include "checker/support/text.h"

namespace stackcheck {

int exitStatus(Verdict verdict) { return verdict >= Verdict::Unproven ? kExitFail : kExitPass; }

Analysis analyseWithProgress(const CheckOptions& options) {
  const Request& request = options.request;
  refuseToOverwrite(options.output, request.inputs);
  if (request.policyFile) refuseToOverwrite(options.output, {*request.policyFile});
  const Progress progress("Analysing " + std::string(baseName(request.inputs.front())));
  return analyse(request);
}

void writeReport(Output& out, const Analysis& analysis, Format format, bool all) {
  const Subject subject = subjectOf(analysis);
  switch (format) {
    case Format::Json:
      return writeJson(out, subject);
    case Format::Sarif:
      return writeSarif(out, subject);
    case Format::Html:
      return writeHtml(out, subject);
    case Format::Dot:
      return writeDot(out, subject);
    default:
      return writeText(out, subject, lengthOf(all));
  }
}

int runCheck(const CheckOptions& options) {
  const Analysis analysis = analyseWithProgress(options);
  writeOutput(options.output,
              [&](Output& out) { writeReport(out, analysis, options.format, options.all); });
  return exitStatus(analysis.result.verdict);
}

int runInit(const CheckOptions& options) {
  const Analysis analysis = analyseWithProgress(options);
  writeOutput(options.output, [&](Output& out) { writeQuestions(out, subjectOf(analysis)); });
  return kExitPass;
}

}  // namespace stackcheck
