// libFuzzer targets for each reader. STACKCHECK_FUZZ names the one to run, and scripts/fuzz runs
// them all in a folder that holds the programs which some need: firmware.elf and go.elf.
// An InputError is the right answer to bad input. Anything else that stops a target is a finding.
#include <llvm/Support/raw_ostream.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>

#include "checker/analysis/analyse.h"
#include "checker/analysis/load.h"
#include "checker/image/bytes.h"
#include "checker/platform/go/go.h"
#include "checker/policy/markers.h"
#include "checker/report/diff.h"
#include "checker/report/formats.h"
#include "checker/report/saved.h"
#include "checker/script/judge.h"
#include "checker/solve/solve.h"
#include "checker/support/error.h"
#include "linker/record.h"
#include "tests/support/read_debug_info.h"

namespace stackcheck::test {
namespace {

const std::string kFirmware = "firmware.elf";

std::string saveInput(ByteSpan data) {
  const std::string path = "input." + std::to_string(getpid());
  std::ofstream(path, std::ios::binary) << asText(data);
  return path;
}

void analyseAndReport(const Request& request) {
  const Analysis analysis = analyse(request);
  const Subject subject{analysis.program, analysis.result, *analysis.sources};
  writeText(llvm::nulls(), subject);
  for (const auto write : {writeJson, writeSarif, writeDot, writeQuestions}) {
    write(llvm::nulls(), subject);
  }
}

// A thin archive would name other files on this machine.
bool isThinArchive(ByteSpan data) { return asText(data).starts_with("!<thin>"); }

void fuzzLoader(ByteSpan data) {
  if (!isThinArchive(data)) readDebugInfo(loadImage(std::array{saveInput(data)}, {}));
}

void fuzzAnalysis(ByteSpan data) {
  if (!isThinArchive(data)) analyseAndReport({.inputs = {saveInput(data)}});
}

void fuzzPolicy(ByteSpan data) {
  analyseAndReport({.inputs = {kFirmware}, .policyFile = saveInput(data)});
}

void fuzzMarkers(ByteSpan data) {
  Policy policy;
  readMarkers(asText(data), kFirmware, policy);
}

void fuzzNote(ByteSpan data) { describeRecord(kFirmware, data); }

void fuzzScript(ByteSpan data) {
  const Script script = parseScript("script", std::string(asText(data)));
  const GoArchitecture& architecture = goArchitectures()[data.size() % goArchitectures().size()];
  for (const ScriptCase& scriptCase : script.cases) {
    judgeCase(script, scriptCase, architecture, std::nullopt, true);
  }
}

void fuzzSavedReport(ByteSpan data) {
  static const Analysis other = analyse({.inputs = {kFirmware}});
  const std::optional<SavedReport> saved = parseSavedReport(asText(data), "saved");
  if (!saved) return;
  const SourceMap none;
  const Comparison comparison =
      compare({saved->program, saved->result, none}, {other.program, other.result, none});
  for (const auto write : {writeDiffText, writeDiffMarkdown, writeDiffJson}) {
    write(llvm::nulls(), comparison, {.mostGrowth = 0});
  }
}

// The smallest Go program is too large to mutate whole, so the input is a list of changes to its
// table: each is three bytes of offset, how far to scale that down, and the new byte.
void fuzzGoTable(ByteSpan data) {
  const Image image = loadImage(std::array<std::string, 1>{"go.elf"}, {});
  const ByteSpan table = image.sectionNamed(".gopclntab")->bytes;
  for (; data.size() >= 5; data = data.subspan(5)) {
    const uint64_t offset = (loadLittle(data.data(), 3) >> (data[3] % 24)) % table.size();
    const_cast<uint8_t&>(table[offset]) = data[4];
  }
  const std::unique_ptr<Platform> go = recogniseGo(image);
  std::optional<Program> program = go == nullptr ? std::nullopt : go->readProgram(image);
  if (!program) return;
  go->refine({image, nullptr, SourceMap()}, *program);
  solve(*program);
}

using Target = void (*)(ByteSpan);

Target chosenTarget() {
  const std::map<std::string, Target> targets = {
      {"loader", fuzzLoader},     {"analysis", fuzzAnalysis}, {"policy", fuzzPolicy},
      {"markers", fuzzMarkers},   {"note", fuzzNote},         {"script", fuzzScript},
      {"saved", fuzzSavedReport}, {"pclntab", fuzzGoTable}};
  const char* name = std::getenv("STACKCHECK_FUZZ");
  return targets.at(name == nullptr ? "" : name);
}

}  // namespace
}  // namespace stackcheck::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto target = stackcheck::test::chosenTarget();
  try {
    target({data, size});
  } catch (const stackcheck::InputError&) {
    return 0;
  }
  return 0;
}
