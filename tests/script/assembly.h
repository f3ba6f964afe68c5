#pragma once

#include <string>
#include <vector>

#include "checker/script/script.h"

namespace stackcheck::test {

// How one instruction set writes a function. $ stands for a number or a name.
struct Dialect {
  std::string goArchitecture;
  std::string triple;
  std::string preamble;
  std::string enter;
  std::string leave;
  std::string saveLink;
  std::string restoreLink;
  // Branches to the next label 1 unless the first argument is set.
  std::string skip;
  std::string call;
  std::string callPointer;
  std::string jump;
  std::string ret;
};

const std::vector<Dialect>& dialects();

// Every function of the case, with Go's frames, under its name with this prefix. The names of those
// that check the stack are added to `splitting`.
std::string lowerToAssembly(const ScriptCase& scriptCase, const Dialect& dialect,
                            const std::string& prefix, std::vector<std::string>& splitting);

}  // namespace stackcheck::test
