// The reports of `check`, one function for each format.
#pragma once

#include "checker/report/subject.h"
#include "checker/support/output.h"

namespace stackcheck {

inline constexpr int kJsonSchema = 1;

enum class Length : uint8_t { OneScreen, Whole };

void writeText(Output& out, const Subject& subject, Length length = Length::OneScreen);
void writeJson(Output& out, const Subject& subject);
void writeSarif(Output& out, const Subject& subject);
void writeHtml(Output& out, const Subject& subject);
void writeDot(Output& out, const Subject& subject);

// The policy file that `init` prints: the rule of each cause, once.
void writeQuestions(Output& out, const Subject& subject);

}  // namespace stackcheck
