// The flow graph's memory: which stores each load can see.

#include <algorithm>

#include "checker/pointers/flow_graph.h"

namespace stackcheck {
namespace {

constexpr size_t kMostSmears = 24;
constexpr int32_t kLowestOffset = -(1 << 30);

int64_t floorTo(int64_t number, int64_t step) { return number - (number % step + step) % step; }

}  // namespace

bool FlowGraph::Shape::overlaps(const Shape& other) const {
  const int64_t gap = int64_t{other.first} - first;
  if (stride == 0 && other.stride == 0) return gap == 0;
  if ((stride == 0 && gap > 0) || (other.stride == 0 && gap < 0)) return false;
  return gap % std::gcd(stride, other.stride) == 0;
}

FlowGraph::Memory& FlowGraph::memoryOf(ObjectId id) {
  if (id >= memories_.size()) memories_.resize(objects_.size());
  if (!memories_[id]) memories_[id] = std::make_unique<Memory>();
  return *memories_[id];
}

void FlowGraph::use(ObjectId id) {
  if (!std::exchange(memoryOf(id).used, true)) firstUse_(id);
}

llvm::SmallVector<FlowGraph::Shape, 2> FlowGraph::shapesOf(const Location& place, unsigned size) {
  const Object& object = objects_[place.id];
  const bool bounded = object.kind != Object::Unbounded;
  const int64_t word = wordSize_;
  const bool everyWord = place.stride % word != 0 ||
                         (place.stride != 0 && memoryOf(place.id).smears.size() > kMostSmears);
  const int64_t stride = everyWord ? word : place.stride;
  int64_t first = place.offset;
  if (stride != 0 &&
      (place.down || (bounded && first < 0) || memoryOf(place.id).smears.size() > kMostSmears)) {
    const int64_t lowest = bounded ? 0 : kLowestOffset;
    first -= floorTo(first - lowest, stride);
  }
  llvm::SmallVector<Shape, 2> shapes;
  const int64_t last = everyWord ? first : first + size - 1;
  for (int64_t at = floorTo(first, word); at <= last; at += word) {
    if (!bounded || (at >= 0 && at < object.size)) {
      shapes.push_back({static_cast<int32_t>(at), static_cast<uint32_t>(stride)});
    }
  }
  return shapes;
}

template <typename Visit>
void FlowGraph::forEachOverlap(Memory& memory, const Shape& shape, Visit visit) {
  for (auto& [other, cell] : memory.smears) {
    if (shape.overlaps(other)) visit(cell);
  }
  if (shape.stride == 0) return visit(memory.words.at(shape));
  for (auto& [other, cell] : memory.words) {
    ++steps_;
    if (shape.overlaps(other)) visit(cell);
  }
}

FlowGraph::Cell& FlowGraph::cellOf(ObjectId id, const Shape& shape) {
  Memory& memory = memoryOf(id);
  Cell& cell = (shape.stride == 0 ? memory.words : memory.smears)[shape];
  cell.everyWord = shape.stride == wordSize_;
  return cell;
}

NodeId FlowGraph::writtenTo(Cell& cell) {
  if (cell.written == kNoNode) {
    cell.written = addNode();
    for (const auto& [value, address] : std::exchange(cell.waiting, {}))
      connect(value, cell.written, address);
  }
  return cell.written;
}

void FlowGraph::link(Cell& written, const Cell& read) {
  // An array is read as it is written. Anything else with one word's stride mixes up fields.
  const bool mixes = &written != &read && (written.everyWord || read.everyWord);
  flow({writtenTo(written), {}, mixes ? kBlurred : kLocal}, read.seen);
}

NodeId FlowGraph::seenAt(ObjectId id, const Shape& shape) {
  Cell& cell = cellOf(id, shape);
  if (cell.seen != kNoNode) return cell.seen;
  const NodeId seen = cell.seen = addNode();
  Memory& memory = memoryOf(id);
  forEachOverlap(memory, shape, [&](Cell& other) {
    if (other.isWritten()) link(other, cell);
  });
  const Object& object = objects_[id];
  if (object.open) add(seen, {.kind = Pointee::Outside});
  if (!std::exchange(memory.read, true)) memory.initialWords = objects_.initialWords(id);
  const auto word = static_cast<int32_t>(wordSize_);
  // Later, since the pointers found there may put more objects in the pool.
  if (!memory.initialWords.empty())
    defer([this, id, shape, seen, word] {
      const std::vector<int32_t>& offsets = memoryOf(id).initialWords;
      for (auto offset = std::ranges::upper_bound(offsets, shape.first - word);
           offset != offsets.end() && (shape.stride != 0 || *offset < shape.first + word);
           ++offset) {
        ++steps_;
        if (!shape.overlaps({*offset / word * word}) &&
            !shape.overlaps({(*offset + word - 1) / word * word}))
          continue;
        for (Location location :
             objects_.initially(static_cast<Address>(objects_[id].begin + *offset))) {
          // An index that runs over a struct finds its numbers too.
          const bool number =
              location.kind == Pointee::Fixed && shape.stride != 0 && objects_[id].writable;
          location.form = std::max(location.form, number ? Form::Blurred : Form::Whole);
          add(seen, location);
        }
      }
    });
  return seen;
}

void FlowGraph::loadAt(const Location& place, unsigned size, NodeId to) {
  for (const Shape& shape : shapesOf(place, size)) {
    flow(
        {seenAt(place.id, shape),
         {},
         size < 4                                                                         ? kCut
         : size < wordSize_ || place.stride % wordSize_ != 0 || place.form != Form::Whole ? kBlurred
                                                                                          : kLocal},
        to);
  }
}

void FlowGraph::storeAt(const Location& place, unsigned size, Lazy value) {
  write(place, size, addValue(std::move(value), size));
}

void FlowGraph::write(const Location& place, unsigned size, uint32_t value) {
  if (!objects_[place.id].writable) return;
  for (const Shape& shape : shapesOf(place, size)) {
    Cell& cell = cellOf(place.id, shape);
    const bool first = !cell.isWritten();
    if (cell.written != kNoNode) {
      connect(value, cell.written, place.form);
    } else {
      cell.waiting.emplace_back(value, place.form);
    }
    if (!first) continue;
    forEachOverlap(memoryOf(place.id), shape, [&](Cell& other) {
      if (other.seen != kNoNode) link(cell, other);
    });
  }
}

uint32_t FlowGraph::addValue(Lazy make, unsigned size) {
  // Pieces that are stored side by side may make a pointer again.
  values_.push_back({std::move(make), size < wordSize_ ? kStored.then(kJoined) : kStored});
  return static_cast<uint32_t>(values_.size() - 1);
}

const Term& FlowGraph::evaluate(uint32_t value) {
  StoredValue& stored = values_[value];
  if (stored.make) stored.term = std::exchange(stored.make, nullptr)().crossed(stored.crossing);
  return stored.term;
}

void FlowGraph::connect(uint32_t value, NodeId to, Form address) {
  const auto join = [this, value, to, address] {
    flow(evaluate(value).crossed(address == Form::Whole ? kLocal : kBlurred), to);
  };
  values_[value].make ? defer(join) : join();
}

void FlowGraph::evaluateStores() {
  for (uint32_t value = 0; value < values_.size(); ++value) {
    if (values_[value].address) evaluate(value);
  }
}

void FlowGraph::forEachStore(llvm::function_ref<void(const Term&, NodeId)> visit) const {
  for (size_t index = 0; index < values_.size(); ++index) {
    const StoredValue& stored = values_[index];
    if (stored.address && stored.term) visit(stored.address, stored.term.node);
  }
}

void FlowGraph::exchangeWith(ObjectId id, NodeId reader, uint32_t value) {
  defer([=, this] {
    const Location everywhere{.down = true, .id = id, .stride = 1};
    use(id);
    loadAt(everywhere, wordSize_, reader);
    write(everywhere, wordSize_, value);
  });
}

void FlowGraph::addToPool(ObjectId id) {
  // Small numbers often seem to point at the vector table, which only the processor reads.
  if (!std::exchange(memoryOf(id).pooled, true) && !objects_.isVectorTable(id))
    exchangeWith(id, pool_, poolValue_);
}

void FlowGraph::giveAwayObject(ObjectId id) {
  if (!std::exchange(memoryOf(id).givenAway, true)) exchangeWith(id, givenAway_, outsideValue_);
}

}  // namespace stackcheck
