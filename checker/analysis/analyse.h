// The whole flow, from input files to a judged program.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "checker/model/program.h"
#include "checker/model/result.h"
#include "checker/model/source_map.h"

namespace stackcheck {

struct Request {
  struct Entry {
    std::string name;
    std::optional<Bytes> limit;
  };
  std::vector<std::string> inputs;
  std::vector<Entry> entries;
  std::optional<Bytes> limit;
  std::optional<std::string> policyFile;
};

struct Analysis {
  Program program;
  Result result;
  // Never null.
  std::shared_ptr<const SourceMap> sources;
};

// Throws InputError.
Analysis analyse(const Request& request);

}  // namespace stackcheck
