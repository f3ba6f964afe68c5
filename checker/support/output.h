#pragma once

#include <functional>
#include <string>
#include <vector>

namespace llvm {
class raw_ostream;
}

namespace stackcheck {

// Its has_colors() says whether it is a terminal on which the user wants colour.
using Output = llvm::raw_ostream;
using Writer = std::function<void(Output&)>;

// Writes to a file, or to standard output for "" and "-". A regular file is replaced whole or left
// as it was. Throws InputError if any byte can't be written.
void writeOutput(const std::string& path, const Writer& write);
void writeStandardError(const Writer& write);

// Throws InputError if `path` is one of these files, under any name.
void refuseToOverwrite(const std::string& path, const std::vector<std::string>& inputs);

}  // namespace stackcheck
