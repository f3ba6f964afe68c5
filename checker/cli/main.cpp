// Parses the command line and runs a command. This is the only file that knows CLI11.
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/raw_ostream.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>
#include <filesystem>

#include "checker/cli/commands.h"
#include "checker/support/error.h"
#include "checker/support/text.h"
#include "checker/support/version.h"

namespace stackcheck {
namespace {

using Arguments = std::vector<std::string>;
using Formats = std::vector<std::pair<std::string, Format>>;

constexpr const char* kDefaultPolicy = "stackcheck.toml";
// An error may quote any amount of its input.
constexpr size_t kLongestError = 1000;

[[noreturn]] void outOfMemory() {
  std::fputs("stackcheck: out of memory\n", stderr);
  std::_Exit(kExitBadInput);
}

Bytes sizeOf(const std::string& option, const std::string& text) {
  const std::optional<Bytes> size = parseSize(text);
  if (!size) throw InputError(option, notASize(text));
  return *size;
}

Request::Entry entryOf(const std::string& text) {
  const size_t equals = text.rfind('=');
  if (text.empty() || equals == 0) throw InputError("--entry", "the name is missing");
  if (equals == std::string::npos) return {text};
  const std::string size = text.substr(equals + 1);
  // The sign may belong to a C++ name such as "Queue::operator+=".
  if (!parseSize(size) && text.find("operator") < equals) return {text};
  return {text.substr(0, equals), sizeOf("--entry " + text, size)};
}

void addSize(CLI::App& command, const std::string& name, std::optional<Bytes>& size,
             const std::string& help) {
  const auto set = [name, &size](const std::string& text) { size = sizeOf(name, text); };
  command.add_option_function<std::string>(name, set, help)->type_name("BYTES");
}

void addFormat(CLI::App& command, Format& format, const Formats& formats) {
  std::string names;
  for (const auto& [name, value] : formats) names += (names.empty() ? "" : "|") + name;
  const auto set = [formats, names, &format](const std::string& text) {
    const auto found = std::ranges::find(formats, text, &Formats::value_type::first);
    if (found == formats.end()) throw InputError("--format", "'" + text + "' is none of " + names);
    format = found->second;
  };
  command.add_option_function<std::string>("--format", set, "Default: text")->type_name(names);
}

void addOutput(CLI::App& command, std::string& output) {
  command.add_option("-o,--output", output, "Default: standard output")->type_name("FILE");
}

void addInputs(CLI::App& command, Request& request) {
  command.add_option("INPUT", request.inputs, "ELF images, objects, archives, shared libraries")
      ->required()
      ->type_name("");
}

void addAnalysisOptions(CLI::App& command, CheckOptions& options) {
  Request& request = options.request;
  const auto setEntries = [&request](const Arguments& texts) {
    for (const std::string& text : texts) request.entries.push_back(entryOf(text));
  };
  command
      .add_option_function<Arguments>("--entry", setEntries,
                                      "Check this stack, and only the stacks so named")
      ->allow_extra_args(false)
      ->type_name("NAME[=BYTES]");
  addSize(command, "--limit", request.limit, "The limit of every stack that --entry gave none");
  command
      .add_option_function<std::string>(
          "--policy", [&request](const std::string& file) { request.policyFile = file; },
          "Default: ./stackcheck.toml if it exists")
      ->type_name("FILE");
  addOutput(command, options.output);
}

void addAll(CLI::App& command, CheckOptions& options) {
  command.add_flag("--all", options.all, "Leave nothing out of a text report");
}

void addReportOptions(CLI::App& command, CheckOptions& options) {
  addAnalysisOptions(command, options);
  addFormat(command, options.format,
            {{"text", Format::Text},
             {"json", Format::Json},
             {"sarif", Format::Sarif},
             {"html", Format::Html},
             {"dot", Format::Dot}});
  addAll(command, options);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "stackcheck " + std::string(version()));
    app_.require_subcommand(1);
    app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    app_.footer(
        "With no command, `stackcheck INPUT...` runs check. `stackcheck COMMAND --help` lists its\n"
        "options. Exit status: 0 every stack fits, 1 one is over or unproven, 2 bad usage or "
        "input.");
    addCheck();
    addLink();
    addScript();
    addWhy();
    addInit();
    addDiff();
  }

  int run(Arguments arguments) {
    if (arguments.empty()) throw InputError("no input was given; see stackcheck --help");
    if (!isCommandOrHelp(arguments.front())) arguments.insert(arguments.begin(), "check");
    const auto dashes = std::ranges::find(arguments, "--");
    if (arguments.front() == "link" && dashes != arguments.end()) {
      link_.command.assign(dashes + 1, arguments.end());
      arguments.erase(dashes, arguments.end());
    }
    const std::string name = arguments.front();
    try {
      app_.parse(Arguments(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::Success& request) {
      std::ostringstream help;
      app_.exit(request, help);
      writeOutput("", [&](Output& out) { out << help.str(); });
      return kExitPass;
    } catch (const CLI::ParseError& error) {
      throw InputError(std::string(error.what()) + "; see stackcheck " + name + " --help");
    }
    std::error_code ignored;
    if (!check_.request.policyFile && std::filesystem::exists(kDefaultPolicy, ignored)) {
      check_.request.policyFile = kDefaultPolicy;
    }
    return actions_.at(name)();
  }

 private:
  bool isCommandOrHelp(const std::string& word) const {
    return actions_.contains(word) || word == "-h" || word == "--help" || word == "--version";
  }

  CLI::App& add(const std::string& name, const std::string& help, std::function<int()> action) {
    actions_[name] = std::move(action);
    return *app_.add_subcommand(name, help)->footer("")->group("Commands");
  }

  void addCheck() {
    CLI::App& command =
        add("check", "Verify that every stack fits", [this] { return runCheck(check_); });
    addInputs(command, check_.request);
    addReportOptions(command, check_);
  }

  void addLink() {
    CLI::App& command = add("link", "Run the link given after --, then verify its output", [this] {
      if (link_.command.empty()) throw InputError("usage: stackcheck link [OPTIONS] -- COMMAND...");
      link_.check = check_;
      return runLink(link_);
    });
    addReportOptions(command, check_);
    command.add_flag("--note", link_.note, "Record each stack's bound and limit in the image");
  }

  void addScript() {
    CLI::App& command =
        add("script", "Run tables of call chains", [this] { return runScript(script_); });
    command.add_option("FILE", script_.files, "Tables in the script language")
        ->required()
        ->type_name("");
    command.add_option("--arch", script_.architectures, "Go's names, or all. Default: amd64")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("A[,B]");
    addSize(command, "--limit", script_.limit, "Default: Go's limit for the architecture");
    addFormat(command, script_.format, {{"text", Format::Text}, {"json", Format::Json}});
    addOutput(command, script_.output);
  }

  void addWhy() {
    CLI::App& command = add("why", "Show the worst chain below one function, with its evidence",
                            [this] { return runWhy(function_, check_); });
    command.add_option("FUNCTION", function_, "A symbol, a demangled name or file.c:name")
        ->required()
        ->type_name("");
    addInputs(command, check_.request);
    addReportOptions(command, check_);
  }

  void addInit() {
    CLI::App& command = add("init", "Print a policy file that holds just the open questions",
                            [this] { return runInit(check_); });
    addInputs(command, check_.request);
    addAnalysisOptions(command, check_);
  }

  void addDiff() {
    CLI::App& command = add("diff", "Show what grew between two images or JSON reports", [this] {
      diff_.check = check_;
      return runDiff(diff_);
    });
    command.add_option("OLD", diff_.oldFile, "An image or a JSON report")
        ->required()
        ->type_name("");
    command.add_option("NEW", diff_.newFile, "The same, after a change")->required()->type_name("");
    addAnalysisOptions(command, check_);
    addFormat(command, check_.format,
              {{"text", Format::Text}, {"markdown", Format::Markdown}, {"json", Format::Json}});
    addSize(command, "--max-growth", diff_.mostGrowth,
            "Fail if a stack grew by more, or lost its bound");
    addAll(command, check_);
  }

  CLI::App app_{"Verifies from machine code that no chain of calls can overrun its stack.",
                "stackcheck"};
  std::map<std::string, std::function<int()>> actions_;
  CheckOptions check_;
  LinkOptions link_;
  ScriptOptions script_;
  DiffOptions diff_;
  std::string function_;
};

}  // namespace
}  // namespace stackcheck

int main(int argc, char** argv) {
  using namespace stackcheck;
  // An exception couldn't leave LLVM or a worker thread.
  std::set_new_handler(outOfMemory);
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { outOfMemory(); });
  try {
    return CommandLine().run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "stackcheck: %s\n", shortened(error.what(), kLongestError).c_str());
  }
  return kExitBadInput;
}
