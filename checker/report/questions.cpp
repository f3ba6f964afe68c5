#include <llvm/ADT/MapVector.h>
#include <llvm/Support/raw_ostream.h>

#include "checker/report/formats.h"
#include "checker/report/text_parts.h"
#include "checker/support/text.h"

namespace stackcheck {

void writeQuestions(Output& out, const Subject& subject) {
  llvm::MapVector<llvm::StringRef, std::vector<const Cause*>> causesByRule;
  for (const Cause& cause : subject.result.causes) causesByRule[cause.rule].push_back(&cause);

  const std::string name = printable(subject.program.name);
  if (causesByRule.empty()) {
    out << "# " << name << " has no open questions.\n";
    return;
  }
  out << "# The open questions of " << name << ". Replace each \"?\" with its answer.\n";
  for (const auto& [rule, causes] : causesByRule) {
    out << '\n';
    for (const Cause* cause : causes) {
      const std::string where = place(subject.locate(*cause));
      out << "# " << where << (where.empty() ? "" : ": ") << subject.causeSentence(*cause) << ".\n";
    }
    if (rule.empty()) continue;
    for (const std::string& line : ruleLines(*causes.front())) out << line << '\n';
  }
}

}  // namespace stackcheck
