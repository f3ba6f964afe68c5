// Divides memory into the objects that pointer arithmetic stays within: variables, by their symbols
// or their debug info, and heap blocks, by the call that allocates them.
#pragma once

#include <llvm/ADT/SmallVector.h>

#include <deque>
#include <map>
#include <set>

#include "checker/frames/code_map.h"
#include "checker/model/program.h"
#include "checker/pointers/location.h"

namespace stackcheck {

using Locations = llvm::SmallVector<Location, 4>;

struct Object {
  enum Kind : uint8_t { Global, Frame, Unbounded };
  Kind kind = Unbounded;
  bool writable = true;
  // Code outside the image can write it.
  bool open = false;
  // For a frame's object, whose `begin` counts from the function's first stack pointer.
  FunctionId function = kNoFunction;
  int64_t begin = 0;
  int64_t size = 0;
};

class Objects {
 public:
  // In an open image, exported variables may hold anything.
  Objects(const CodeMap& code, const Program& program, bool open);

  const Object& operator[](ObjectId id) const { return objects_[id]; }
  size_t size() const { return objects_.size(); }
  ObjectId addUnbounded();
  // `starts` are the offsets at which the frame's objects begin, sorted.
  void divideFrame(FunctionId function, const std::vector<int64_t>& starts);
  Location inFrame(FunctionId function, int64_t offset) const;

  std::optional<ObjectId> globalAt(Address address);
  // What a number points at. Small ones, and those inside code, count only where they are `used`
  // as an address on the spot.
  Locations locate(Address address, bool used);
  void advance(Location location, const Step& step, Locations& results);
  // What a place in an object becomes when it leaves the function that named it.
  Location passed(Location place);
  // What the word at an address points at when the program starts.
  Locations initially(Address address);
  // The offsets within a global object of the words that may be pointers when the program starts.
  std::vector<int32_t> initialWords(ObjectId id) const;
  // The words that initially() found the function in, or a fixed address for kNoFunction.
  const std::set<Address>& wordsHolding(FunctionId function) { return holders_[function]; }
  std::optional<Address> fixedAddress(uint32_t id) const;
  // The same, if a call could go there.
  std::optional<Address> fixedCode(uint32_t id) const;
  bool isDevice(uint32_t fixedId) const;
  bool isMetadata(ObjectId id) const;
  bool isVectorTable(ObjectId id) const;
  bool isImport(FunctionId id) const { return program_.functions[id].external; }
  // Whether a number is more likely the address of data than an offset.
  bool isVariable(Address address) const;
  // The objects that start within `distance` after an address.
  std::vector<ObjectId> following(Address address, uint64_t distance);

 private:
  void findBoundaries(const Section& section, bool open);
  std::optional<Location> relocate(const Object& object, int64_t offset);
  Location fixed(Address address);
  bool isPlain(ObjectId id);

  const CodeMap& code_;
  const Image& image_;
  const Program& program_;
  std::deque<Object> objects_;
  // The global objects come first, in address order.
  size_t globalCount_ = 0;
  // Stands for all the constants that hold no pointer.
  ObjectId plain_ = 0;
  std::vector<std::optional<bool>> isPlain_;
  std::map<FunctionId, std::pair<ObjectId, ObjectId>> frames_;
  std::map<Address, ObjectId> unlisted_;
  std::vector<Address> fixedAddresses_;
  FlatMap<uint32_t> fixedIds_;
  std::map<FunctionId, std::set<Address>> holders_;
};

}  // namespace stackcheck
