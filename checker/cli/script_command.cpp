#include <llvm/ADT/StringExtras.h>

#include <array>

#include "checker/cli/commands.h"
#include "checker/report/json_stream.h"
#include "checker/script/judge.h"
#include "checker/support/error.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

constexpr size_t kMostReports = 5;
constexpr std::array kResultNames = {"accept", "reject", "skip"};

struct Run {
  const Script& script;
  const ScriptCase& scriptCase;
  const GoArchitecture& architecture;
  Judgement judgement;

  bool failed() const { return !judgement.faults.empty(); }
};

std::vector<const GoArchitecture*> architecturesOf(const std::vector<std::string>& names) {
  std::vector<const GoArchitecture*> chosen;
  for (const std::string& name : names) {
    if (name != "all" && findGoArchitecture(name) == nullptr) {
      throw InputError("--arch", unknownArchitecture(name));
    }
    for (const GoArchitecture& each : goArchitectures()) {
      if ((name == "all" || name == each.name) && !llvm::is_contained(chosen, &each)) {
        chosen.push_back(&each);
      }
    }
  }
  if (chosen.empty()) throw InputError("--arch", unknownArchitecture(""));
  return chosen;
}

void writeRunJson(JsonStream& json, const Run& run) {
  json.attribute("file", jsonText(run.script.file));
  json.attribute("line", run.scriptCase.line());
  json.attribute("arch", llvm::StringRef(run.architecture.name));
  json.attribute("expected", run.scriptCase.rejectedOn(run.architecture) ? "reject" : "accept");
  json.attribute("result", kResultNames[static_cast<size_t>(run.judgement.result)]);
  jsonList(json, "functions", llvm::zip(run.scriptCase.functions, run.judgement.bounds),
           [&](const auto& entry) {
             json.object([&] {
               json.attribute("name", llvm::StringRef(std::get<0>(entry).name));
               json.attribute("bound", std::get<1>(entry));
             });
           });
  if (run.failed()) jsonTexts(json, "faults", run.judgement.faults);
}

void writeRunsJson(Output& out, const std::vector<Run>& runs) {
  JsonStream json(out);
  json.object([&] {
    json.attribute("schema", 1);
    jsonList(json, "cases", runs,
             [&](const Run& run) { json.object([&] { writeRunJson(json, run); }); });
  });
  out << "\n";
}

void writeRunsText(Output& out, const std::vector<Run>& runs) {
  std::array<size_t, kResultNames.size()> counts{};
  size_t failures = 0;
  for (const Run& run : runs) {
    ++counts[static_cast<size_t>(run.judgement.result)];
    for (const std::string& fault : run.judgement.faults) {
      out << printable(run.script.file) << ":" << run.scriptCase.line() << ": "
          << run.architecture.name << ": " << fault << "\n";
    }
    if (runs.size() == 1 || (run.failed() && failures < kMostReports)) {
      out << run.judgement.report << (run.judgement.report.empty() ? "" : "\n");
    }
    failures += run.failed() ? 1 : 0;
  }
  const auto [accepted, rejected, skipped] = counts;
  out << accepted + rejected - failures << " of " << counted(accepted + rejected, "case")
      << " went as written: " << accepted << " accepted, " << rejected << " rejected, " << skipped
      << " skipped.\n";
}

}  // namespace

int runScript(const ScriptOptions& options) {
  refuseToOverwrite(options.output, options.files);
  const std::vector<const GoArchitecture*> architectures = architecturesOf(options.architectures);
  std::vector<Script> scripts;
  size_t count = 0;
  for (const std::string& file : options.files) {
    scripts.push_back(parseScript(file, readTextFile(file)));
    count += scripts.back().cases.size() * architectures.size();
  }

  std::vector<Run> runs;
  runs.reserve(count);
  for (const Script& script : scripts) {
    for (const ScriptCase& scriptCase : script.cases) {
      for (const GoArchitecture* architecture : architectures) {
        runs.push_back({script, scriptCase, *architecture,
                        judgeCase(script, scriptCase, *architecture, options.limit, count == 1)});
      }
    }
  }
  writeOutput(options.output, [&](Output& out) {
    (options.format == Format::Json ? writeRunsJson : writeRunsText)(out, runs);
  });
  return llvm::any_of(runs, [](const Run& run) { return run.failed(); }) ? kExitFail : kExitPass;
}

}  // namespace stackcheck
