// What changed between two versions of a program.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/report/subject.h"

namespace stackcheck {

// What one function adds to a stack's change. A stack's add up to its growth.
struct Contribution {
  enum Reason : uint8_t {
    Resized,  // on both worst chains
    NewCall,  // on the new one through a call that the old program doesn't make
    Joined,   // on the new one through a call that it does make
    Left,     // on the old one only
  };
  // A symbol, or the label of what a platform adds.
  std::string name;
  Reason reason = Resized;
  Bytes before = 0;
  Bytes after = 0;
  // The symbol of the function that makes a new call.
  std::string caller;

  Bytes growth() const { return addBytes(after, -before); }
};

struct StackChange {
  struct Side {
    Verdict verdict = Verdict::Unproven;
    Bytes known = 0;
    bool bounded = false;
    std::optional<Bytes> limit;

    bool operator==(const Side&) const = default;
  };
  std::string name;
  // One is missing for a stack that was added or removed.
  std::optional<Side> before;
  std::optional<Side> after;
  // Largest first.
  std::vector<Contribution> contributions;
  // A sentence for each cause that the old stack doesn't have.
  std::vector<std::string> newCauses;

  // Of the deepest known chain. It is 0 for a stack that was added or removed.
  Bytes growth() const;
  // Whether it grew by more than that, or may have.
  bool exceeds(Bytes mostGrowth) const;
};

struct FrameChange {
  std::string name;
  // Nothing where the frame isn't known.
  std::optional<Bytes> before;
  std::optional<Bytes> after;

  Bytes growth() const { return before && after ? addBytes(*after, -*before) : 0; }
};

struct Comparison {
  std::string oldName;
  std::string newName;
  // Only those that changed, each list by falling growth.
  std::vector<StackChange> stacks;
  std::vector<FrameChange> frames;
  size_t unchangedStacks = 0;
};

// Matches functions by name, whatever their addresses, clone suffixes and Rust hashes.
Comparison compare(const Subject& before, const Subject& after);

}  // namespace stackcheck
