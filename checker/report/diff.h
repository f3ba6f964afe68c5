// The reports of `diff`. With `mostGrowth`, each says which stacks exceed it.
#pragma once

#include "checker/report/compare.h"
#include "checker/report/formats.h"

namespace stackcheck {

struct DiffStyle {
  std::optional<Bytes> mostGrowth;
  Length length = Length::OneScreen;
};

void writeDiffText(Output& out, const Comparison& comparison, const DiffStyle& style);
void writeDiffMarkdown(Output& out, const Comparison& comparison, const DiffStyle& style);
void writeDiffJson(Output& out, const Comparison& comparison, const DiffStyle& style);

}  // namespace stackcheck
