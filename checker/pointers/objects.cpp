#include "checker/pointers/objects.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <cstring>
#include <ranges>

namespace stackcheck {
namespace {

constexpr int64_t kLowestFixedAddress = 0x10000;
// A heap or a load image starts about where the last section before it ends.
constexpr Address kMostPadding = 64;
constexpr int64_t kLargestObject = 1 << 30;
constexpr uint32_t kAnyFixed = 0;
constexpr uint32_t kAnyDevice = 1;

bool marksAnEnd(llvm::StringRef name) {
  return llvm::any_of(llvm::split(name, '_'), [](llvm::StringRef word) {
    return llvm::is_contained({"end", "END", "stop", "etext", "edata", "ebss"}, word) ||
           word.ends_with("End") || word.ends_with("Limit");
  });
}

// Whether a label starts a list that doesn't end where it starts.
bool opensList(const Symbol& label, std::span<const Symbol> here) {
  const auto [before, after] = llvm::StringRef(label.name).rsplit("start");
  return !marksAnEnd(label.name) && std::ranges::none_of(here, [&](const Symbol& other) {
    return other.name == (before + "end" + after).str() ||
           other.name == (before + "stop" + after).str();
  });
}

bool isGeneralSection(llvm::StringRef name) {
  name.consume_front(".");
  return llvm::is_contained({"text", "rodata", "data", "sdata", "bss", "sbss", "datas", "noinit"},
                            name);
}

bool looksLikeText(uint64_t word) {
  int letters = 0;
  for (; word != 0; word >>= 8) {
    const uint8_t byte = word & 0xff;
    if (byte != 0 && byte != '\n' && (byte < ' ' || byte > '~')) return false;
    letters += byte != 0 ? 1 : 0;
  }
  return letters >= 3;
}

bool isDeviceAddress(const Image& image, Address address) {
  return image.target.cortexM &&
         ((address >= 0x40000000 && address < 0x60000000) || address >= 0xe0000000);
}

}  // namespace

Objects::Objects(const CodeMap& code, const Program& program, bool open)
    : code_(code), image_(code.image()), program_(program), fixedAddresses_(2) {
  for (const Section& section : image_.sections) findBoundaries(section, open);
  globalCount_ = objects_.size();
  isPlain_.resize(globalCount_);
  plain_ = addUnbounded();
  objects_.back().writable = false;
}

void Objects::findBoundaries(const Section& section, bool open) {
  const Address end = section.address + section.size;
  const std::span symbols(
      std::ranges::lower_bound(image_.symbols, section.address, {}, &Symbol::address),
      std::ranges::lower_bound(image_.symbols, end, {}, &Symbol::address));
  Address begin = section.address;
  Address covered = begin;
  bool exported = false;
  const auto cutAt = [&](Address address) {
    if (address <= begin) return;
    objects_.push_back({.kind = Object::Global,
                        .writable = section.writable || section.setAtStartUp,
                        .open = open && exported && section.writable,
                        .begin = static_cast<int64_t>(begin),
                        .size = static_cast<int64_t>(address - begin)});
    begin = address;
    exported = false;
  };
  // Code walks from a linker script's start label over all the variables up to the end label.
  const bool general = isGeneralSection(section.name);
  bool inList = false;
  for (auto symbol = symbols.begin(); symbol != symbols.end();) {
    const std::span<const Symbol> here = code_.symbolsAt(symbol->address);
    const auto hasLabel = [&](bool end) {
      return std::ranges::any_of(here, [&](const Symbol& each) {
        return each.size == 0 &&
               (general ? each.kind == SymbolKind::Label : each.kind != SymbolKind::Function) &&
               (end ? marksAnEnd(each.name) : opensList(each, here));
      });
    };
    const Address address = symbol->address;
    if (general && (hasLabel(true) || symbol->kind == SymbolKind::Function)) inList = false;
    if (!inList && address >= covered) {
      cutAt(covered);
      cutAt(address);
    }
    inList |= hasLabel(false) && !(general && address == section.address);
    for (const Symbol& each : here) {
      covered = std::max(covered, std::min(address + each.size, end));
      exported |= each.exported;
    }
    symbol += static_cast<ptrdiff_t>(here.size());
  }
  if (!inList) cutAt(covered);
  cutAt(end);
}

ObjectId Objects::addUnbounded() {
  objects_.emplace_back();
  return static_cast<ObjectId>(objects_.size() - 1);
}

void Objects::divideFrame(FunctionId function, const std::vector<int64_t>& starts) {
  // The first object is whatever the function allocates at run time.
  const ObjectId first = addUnbounded();
  objects_.back().function = function;
  for (size_t index = 0; index < starts.size(); ++index) {
    const int64_t end = index + 1 < starts.size() ? starts[index + 1] : 0;
    objects_.push_back({.kind = Object::Frame,
                        .function = function,
                        .begin = starts[index],
                        .size = end - starts[index]});
  }
  frames_[function] = {first, static_cast<ObjectId>(objects_.size())};
}

Location Objects::inFrame(FunctionId function, int64_t offset) const {
  const auto [first, last] = frames_.at(function);
  if (offset < -kLargestObject || first + 1 == last)
    return {.down = true, .id = first, .stride = 1};
  const auto next = std::ranges::upper_bound(objects_.begin() + first + 2, objects_.begin() + last,
                                             offset, {}, &Object::begin);
  return {.loose = true,
          .id = static_cast<ObjectId>(next - objects_.begin() - 1),
          .offset = static_cast<int32_t>(offset - std::prev(next)->begin)};
}

std::optional<ObjectId> Objects::globalAt(Address address) {
  const auto begin = [](const Object& object) { return static_cast<Address>(object.begin); };
  const auto next = std::ranges::upper_bound(
      objects_.begin(), objects_.begin() + static_cast<ptrdiff_t>(globalCount_), address, {},
      begin);
  if (next == objects_.begin()) return std::nullopt;
  const Object& object = *std::prev(next);
  if (address - begin(object) >= static_cast<Address>(object.size) + kMostPadding)
    return std::nullopt;
  return static_cast<ObjectId>(next - objects_.begin() - 1);
}

Location Objects::fixed(Address address) {
  if (isDeviceAddress(image_, address)) return {.kind = Pointee::Fixed, .id = kAnyDevice};
  const auto [id, added] = fixedIds_.insert(address, static_cast<uint32_t>(fixedAddresses_.size()));
  if (added) fixedAddresses_.push_back(address);
  return {.kind = Pointee::Fixed, .id = id};
}

std::optional<Address> Objects::fixedAddress(uint32_t id) const {
  return id > kAnyDevice ? std::optional(fixedAddresses_[id]) : std::nullopt;
}

std::optional<Address> Objects::fixedCode(uint32_t id) const {
  const std::optional<Address> address = fixedAddress(id);
  const bool aligned =
      address && (image_.target.cortexM
                      ? *address % 2 != 0
                      : code_.withoutMode(*address) % (code_.abi().hasThumbBit && *address % 2 == 0
                                                           ? 4
                                                           : code_.abi().codeAlignment) ==
                            0);
  return aligned ? address : std::nullopt;
}

bool Objects::isDevice(uint32_t fixedId) const { return fixedId == kAnyDevice; }

bool Objects::isMetadata(ObjectId id) const {
  return id < globalCount_ && image_.sectionAt(static_cast<Address>(objects_[id].begin))->metadata;
}

bool Objects::isVectorTable(ObjectId id) const {
  constexpr int64_t kLargestTable = 2048;
  if (!image_.target.cortexM || id >= globalCount_ || objects_[id].size > kLargestTable)
    return false;
  const auto wordAt = [&](int64_t offset) {
    return image_.read(static_cast<Address>(objects_[id].begin + offset), 4).value_or(0);
  };
  const auto isHandler = [&](Address word) {
    return code_.routineAt(word) != nullptr && code_.routineAt(word)->vector;
  };
  if (wordAt(0) == 0 || code_.routineAt(wordAt(0)) != nullptr || !isHandler(wordAt(4)))
    return false;
  return std::ranges::all_of(initialWords(id), [&](int32_t offset) {
    return isHandler(wordAt(offset)) || code_.routineAt(wordAt(offset)) == nullptr;
  });
}

bool Objects::isVariable(Address address) const {
  return address >= kLowestPointer && image_.sectionAt(address) != nullptr &&
         !(code_.nearCode(address) && code_.extentAt(address).sized);
}

Locations Objects::locate(Address address, bool used) {
  // A negative int is a number on a 64-bit machine too.
  const int64_t number = asSigned(Range::of(static_cast<int64_t>(address)),
                                  address <= UINT32_MAX && !used ? 4 : code_.abi().wordSize)
                             .low;
  if (const Routine* routine =
          address != 0 && code_.nearCode(address) ? code_.routineAt(address) : nullptr) {
    const FunctionId function = program_.functionAt(code_.withoutMode(address));
    // An import may be a variable, too.
    if (routine->kind == Routine::External && used) return {{.kind = Pointee::Outside}};
    if (routine->kind == Routine::External && code_.symbolsAt(code_.withoutMode(address)).empty())
      return {fixed(address)};
    if (function != kNoFunction && (routine->entry == address || routine->size == 0) && !used) {
      return {{.kind = Pointee::Function, .loose = true, .id = function}};
    }
  }
  if (!used && number > -kLowestFixedAddress && number < kLowestPointer) return {};
  const std::optional<ObjectId> id = globalAt(address);
  if (!id) {
    if (number > -kLowestFixedAddress && number < (used ? kLowestPointer : kLowestFixedAddress))
      return {};
    return {fixed(address)};
  }
  const Object& object = objects_[*id];
  const int64_t offset = static_cast<int64_t>(address) - object.begin;
  if (offset > kLargestObject) return {{.down = true, .id = *id, .stride = 1}};
  if (offset < object.size) {
    const bool vectors = image_.target.cortexM && object.begin == 0;
    const bool inFunction = code_.nearCode(address) && code_.extentAt(address).sized;
    if (!used && (vectors || inFunction)) return {};
    return {{.loose = true, .id = *id, .offset = static_cast<int32_t>(offset)}};
  }
  auto [unlisted, added] = unlisted_.try_emplace(*id);
  if (added) unlisted->second = addUnbounded();
  const auto past = static_cast<int32_t>(offset - object.size);
  return {{.id = unlisted->second, .offset = past},
          {.id = *id, .offset = static_cast<int32_t>(offset)}};
}

std::optional<Location> Objects::relocate(const Object& object, int64_t offset) {
  if (object.kind == Object::Frame) {
    return object.begin + offset < 0
               ? std::optional(inFrame(object.function, object.begin + offset))
               : std::nullopt;
  }
  const Address address = code_.addressOf(object.begin + offset);
  const std::optional<ObjectId> id = globalAt(address);
  if (!id) return std::nullopt;
  const int64_t inner = static_cast<int64_t>(address) - objects_[*id].begin;
  return Location{
      .loose = true, .id = *id, .offset = static_cast<int32_t>(std::min(inner, kLargestObject))};
}

void Objects::advance(Location location, const Step& step, Locations& results) {
  if (location.kind == Pointee::Fixed && !step.none() && location.id != kAnyDevice)
    location.id = kAnyFixed;
  if (location.kind != Pointee::Data || step.none()) return results.push_back(location);
  const Object& object = objects_[location.id];
  const bool far = step.offset > kLargestObject || step.offset < -kLargestObject;
  const int64_t offset = location.offset + (far ? 0 : step.offset);
  const uint32_t stride =
      far || std::abs(offset) > kLargestObject ? 1 : std::gcd(location.stride, step.stride);
  const bool down =
      far || location.down ||
      (step.down && (!step.inBytes || step.backward || object.kind != Object::Unbounded));
  const auto add = [&](Location result) {
    result.stride = std::gcd(result.stride, stride);
    result.down |= down;
    if (result.down && !result.loose)
      result.offset = static_cast<int32_t>(
          (result.offset % int64_t{result.stride} + result.stride) % result.stride);
    results.push_back(result);
  };
  if (object.kind != Object::Unbounded) {
    const bool leaves = offset < 0 || offset >= object.size;
    // The start of one object is also the end of the one before.
    const bool atStart =
        location.offset == 0 && location.stride == 0 && location.form == Form::Whole;
    const bool comesBack = step.backward && (location.loose ? offset == 0 : atStart);
    if ((location.loose && leaves) || (atStart && step.offset < 0) || comesBack) {
      const int64_t probe = leaves ? offset : -1;
      if (std::optional<Location> other = relocate(object, probe)) {
        other->offset += static_cast<int32_t>(offset - probe);
        other->loose = false;
        other->form = location.loose ? location.form : Form::Blurred;
        add(*other);
        if (location.loose && leaves && stride == 0) return;
        // A section anchor with an index is an address in the other object alone.
        if (location.loose && offset >= object.size) return;
      }
    }
  }
  location.offset = static_cast<int32_t>(std::clamp(offset, -kLargestObject, kLargestObject));
  add(location);
}

bool Objects::isPlain(ObjectId id) {
  if (!isPlain_[id]) {
    const auto points = [&](int32_t offset) {
      return std::ranges::any_of(initially(static_cast<Address>(objects_[id].begin + offset)),
                                 [](const Location& each) { return each.form == Form::Whole; });
    };
    isPlain_[id] =
        !objects_[id].writable && !isMetadata(id) && std::ranges::none_of(initialWords(id), points);
  }
  return *isPlain_[id];
}

Location Objects::passed(Location place) {
  place.loose = false;
  // Its start may be meant as the end of the object before it.
  const bool plain =
      place.id > 0 && place.id < globalCount_ && isPlain(place.id) && isPlain(place.id - 1);
  return plain ? Location{.form = place.form, .down = true, .id = plain_, .stride = 1} : place;
}

Locations Objects::initially(Address address) {
  const unsigned wordSize = code_.abi().wordSize;
  if (image_.pointerWords && !std::ranges::binary_search(*image_.pointerWords, address)) {
    // Only a fixed address needs no relocation.
    Locations fixedOnly = locate(image_.read(address, wordSize).value_or(0), false);
    llvm::erase_if(fixedOnly, [](const Location& each) { return each.kind != Pointee::Fixed; });
    return fixedOnly;
  }
  const Address value = image_.read(address, wordSize).value_or(0);
  Locations locations = locate(value, false);
  for (Location& location : locations) {
    location.loose = false;
    if (location.kind == Pointee::Fixed && looksLikeText(value)) location.form = Form::Piece;
    if (location.kind == Pointee::Function) holders_[location.id].insert(address);
    if (location.kind == Pointee::Fixed && location.id != kAnyDevice)
      holders_[kNoFunction].insert(address);
  }
  return locations;
}

std::vector<int32_t> Objects::initialWords(ObjectId id) const {
  const Object& object = objects_[id];
  const auto begin = static_cast<Address>(object.begin);
  const unsigned wordSize = code_.abi().wordSize;
  std::vector<int32_t> offsets;
  if (object.kind != Object::Global || image_.bytesFrom(begin).empty()) return offsets;
  const uint8_t* bytes = image_.bytesFrom(begin).data();
  const int64_t size =
      std::min({object.size, kLargestObject, static_cast<int64_t>(image_.bytesFrom(begin).size())});
  int64_t packedEnd = 0;
  for (int32_t offset = 0; offset + int64_t{wordSize} <= size; ++offset) {
    Address value = 0;
    std::memcpy(&value, bytes + offset, wordSize);
    // A packed struct may hold a pointer anywhere, but only one to the start of something is
    // likely.
    const bool aligned = (begin + static_cast<Address>(offset)) % wordSize == 0;
    if (aligned ? value != 0
                : value >= kLowestPointer && image_.sectionAt(value) != nullptr &&
                      !code_.symbolsAt(code_.routineAt(value) ? code_.withoutMode(value) : value)
                           .empty()) {
      // The words that a packed pointer lies across are no pointers.
      if (!aligned && !offsets.empty() && offsets.back() + int64_t{wordSize} > offset &&
          image_.sectionAt(image_.read(begin + offsets.back(), wordSize).value_or(0)) == nullptr)
        offsets.pop_back();
      if (!aligned) packedEnd = offset + wordSize;
      if (!aligned || offset >= packedEnd || image_.sectionAt(value) != nullptr)
        offsets.push_back(offset);
    }
  }
  return offsets;
}

std::vector<ObjectId> Objects::following(Address address, uint64_t distance) {
  std::vector<ObjectId> ids;
  const auto globals = std::views::iota(ObjectId{0}, static_cast<ObjectId>(globalCount_));
  const auto begin = [&](ObjectId id) { return static_cast<Address>(objects_[id].begin); };
  for (auto id = std::ranges::upper_bound(globals, address, {}, begin);
       id != globals.end() && begin(*id) - address <= distance; ++id) {
    ids.push_back(*id);
  }
  return ids;
}

}  // namespace stackcheck
