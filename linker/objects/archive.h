#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "checker/image/input_file.h"

namespace stackcheck::objects {

// An ordinary or thin archive. Each member can be taken out once.
class Archive {
 public:
  explicit Archive(InputFile file);

  // The first member that defines this symbol, unless it has been taken.
  std::optional<InputFile> takeDefining(std::string_view symbol);
  // Every object that is left.
  std::vector<InputFile> takeAll();

 private:
  struct Member {
    std::string name;
    // Empty in a thin archive, where `name` is a path.
    MutableBytes bytes;
    bool taken = false;
  };

  InputFile open(const Member& member) const;
  void indexMembers();

  InputFile file_;
  bool thin_ = false;
  std::vector<Member> members_;
  std::unordered_map<std::string_view, size_t> index_;
  std::vector<std::shared_ptr<const void>> indexed_;
};

// Throws if this symbol marks an object that holds only GCC's intermediate code.
void refuseSlimObject(const InputFile& file, std::string_view symbol);

}  // namespace stackcheck::objects
