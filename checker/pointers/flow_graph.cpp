#include "checker/pointers/flow_graph.h"

#include <llvm/ADT/SetVector.h>

#include <algorithm>

#include "checker/support/sort_unique.h"

namespace stackcheck {
namespace {

// How many pointers a node holds before it gives up telling them apart: whole ones to variables,
// blurred ones, and whole ones to constants.
// A small program can afford more. In a large one, a long list is mostly a mix-up.
constexpr std::array<uint32_t, 3> kMostPlacesAtFirst{64, 12, 64};
constexpr std::array<uint32_t, 3> kMostPlacesLater{8, 4, 32};
constexpr size_t kFirstSteps = 20'000;

constexpr uint32_t kMostPlacesInObject = 8;
constexpr uint32_t kMostFunctions = 32;
constexpr uint32_t kMostFixedAddresses = 4;

bool isForeign(const Location& location) {
  return (location.kind == Pointee::Outside || location.kind == Pointee::Unknown) &&
         location.id == 0;
}

}  // namespace

FlowGraph::FlowGraph(Objects& objects, unsigned wordSize, std::function<void(ObjectId)> firstUse)
    : objects_(objects),
      wordSize_(wordSize),
      firstUse_(std::move(firstUse)),
      pool_(addNode()),
      pooled_(addNode({{.kind = Pointee::Pooled, .form = Form::Blurred}})),
      strays_(addNode()),
      givenAway_(addNode()) {
  nodes_[pool_].pooled = Form::Whole;

  poolValue_ = addValue([this] { return Term{pooled_}; }, wordSize);
  outsideValue_ =
      addValue([this] { return Term{addNode({{.kind = Pointee::Outside}})}; }, wordSize);
  watch({givenAway_}, [this](const Location& location) {
    if (location.form == Form::Piece) return;
    if (location.kind == Pointee::Data) giveAwayObject(location.id);
    if (location.kind == Pointee::Pooled) add(pool_, {.kind = Pointee::Outside});
  });
  // Any pointer in memory may now lead to an object whose address went astray.
  load({strays_, {0, 1, true}}, wordSize_, strays_);
}

bool FlowGraph::isSmall() const { return steps_ < kFirstSteps; }

NodeId FlowGraph::addNode() {
  nodes_.emplace_back();
  return static_cast<NodeId>(nodes_.size() - 1);
}

NodeId FlowGraph::addNode(const Locations& locations) {
  const NodeId node = addNode();
  for (const Location& location : locations) add(node, location);
  return node;
}

void FlowGraph::push(NodeId id, const Location& location) {
  Node& node = nodes_[id];
  node.locations.push_back(location);
  // What comes from the pool goes first, since it stands for much that then needn't travel.
  if (location.kind == Pointee::Pooled) {
    queue_.push_front(id);
  } else if (!std::exchange(node.queued, true)) {
    queue_.push_back(id);
  }
}

// May widen the location. False means that the node has it already, in some form.
bool FlowGraph::admitPlace(NodeId id, Location& location) {
  Node& node = nodes_[id];
  if (location.form >= node.pooled) {
    addToPool(location.id);
    return false;
  }
  uint32_t siblings = 0;
  bool lowest = true;
  Location wide = location;
  for (const Location& other : node.locations) {
    if (other.id != location.id || other.kind != Pointee::Data) continue;
    if (other.covers(location)) return false;
    if (other.form != location.form) continue;
    ++siblings;
    lowest &= location.offset < other.offset;
    wide.stride =
        std::gcd(std::gcd(wide.stride, other.stride),
                 static_cast<uint32_t>(std::abs(int64_t{other.offset} - location.offset)));
    wide.offset = std::min(wide.offset, other.offset);
    wide.down |= other.down;
  }
  // It is likely walking through the object.
  const bool evenSteps =
      siblings >= 3 && location.offset - wide.offset == int64_t{siblings} * wide.stride;
  if (wide.stride != 0 &&
      (evenSteps || siblings >= (wide.stride % wordSize_ == 0 ? kMostPlacesInObject : 2))) {
    wide.down |= lowest;
    location = wide;
  }
  const bool whole = location.form == Form::Whole;
  const size_t tier = !whole ? 1 : objects_[location.id].writable ? 0 : 2;
  if (++node.places[tier] <= (isSmall() ? kMostPlacesAtFirst : kMostPlacesLater)[tier]) return true;
  node.pooled = whole ? Form::Whole : Form::Blurred;
  addToPool(location.id);
  for (size_t index = 0; index < node.locations.size(); ++index) {
    const Location& other = node.locations[index];
    if (other.kind == Pointee::Data && other.form >= node.pooled) addToPool(other.id);
  }
  const bool onlyPieces = location.form == Form::Piece &&
                          std::ranges::none_of(node.locations, [](const Location& other) {
                            return other.kind == Pointee::Data && other.form == Form::Blurred;
                          });
  if (onlyPieces) node.pooled = Form::Piece;
  add(id, {.kind = Pointee::Pooled, .form = onlyPieces ? Form::Piece : Form::Blurred});
  return false;
}

// Most fixed addresses are mere numbers, and a node that has lost track of the program's own
// pointers gathers those from everywhere. It passes none on.
bool FlowGraph::admitForeigner(NodeId id, Location& location) {
  if (held_) {
    held_->emplace_back(id, location);
    return false;
  }
  const Node& node = nodes_[id];
  const bool lost = node.pooled == Form::Whole ||
                    (node.pooled == Form::Blurred && node.places[0] + node.places[2] != 0) ||
                    location.form >= node.pooled;
  if (id == pool_) return isForeign(location);
  if (lost && isForeign(location) && location.form != Form::Piece) add(pool_, location);
  if (location.kind == Pointee::Fixed && !objects_.isDevice(location.id) &&
      std::ranges::count(node.locations, Pointee::Fixed, &Location::kind) >= kMostFixedAddresses) {
    location.id = 0;
  }
  return !lost;
}

void FlowGraph::releaseForeigners() {
  const auto held = std::exchange(held_, std::nullopt);
  for (const auto& [id, location] : *held) add(id, location);
}

bool FlowGraph::joinsPool(const Node& node, const Location& function) {
  return function.form >= std::max(node.pooled, Form::Blurred) ||
         (function.kind == Pointee::Function && !function.loose && node.pooled <= Form::Blurred);
}

void FlowGraph::addFunction(NodeId id, const Location& location) {
  Node& node = nodes_[id];
  if (id != pool_ && joinsPool(node, location)) return addFunction(pool_, location);
  if (!node.bundled) {
    if (std::ranges::any_of(node.locations,
                            [&](const Location& other) { return other.covers(location); }))
      return;
    if (++node.functions <= kMostFunctions) return push(id, location);
    node.bundled = true;
    push(id, {.kind = Pointee::Bundle, .id = id});
  }
  const uint64_t member =
      uint64_t{id} << 35 | uint64_t{location.id} << 3 | (location.loose ? 4U : 0U) |
      (location.kind == Pointee::Bundle ? 2U : 0U) | (location.form == Form::Whole ? 1U : 0U);
  if (bundledMembers_.insert(member, true).second) push(id, location);
}

void FlowGraph::add(NodeId id, Location location) {
  ++steps_;
  Node& node = nodes_[id];
  if (location.kind == Pointee::Data && location.form != Form::Whole && isPooled(location.id)) {
    location = {.kind = Pointee::Pooled, .form = location.form};
  }
  switch (location.kind) {
    case Pointee::Data:
      if (admitPlace(id, location)) push(id, location);
      return;
    case Pointee::Function:
    case Pointee::Bundle:
      return addFunction(id, location);
    case Pointee::Pooled:
      if (location.form >= node.tokens || id == pool_) return;
      node.tokens = location.form;
      node.pooled = std::min(node.pooled, location.form);
      return push(id, location);
    default:
      if (admitForeigner(id, location) &&
          std::ranges::none_of(node.locations,
                               [&](const Location& other) { return other.covers(location); }))
        push(id, location);
  }
}

void FlowGraph::attach(const Term& from, Edge::Kind kind, unsigned size, uint32_t target) {
  if (!from) return;
  ++steps_;
  const Edge edge{kind, from.crossing, static_cast<uint8_t>(size), target, from.step};
  nodes_[from.node].edges.push_back(edge);
  if (kind == Edge::Copy) {
    sources_.push_back(
        {from.node, nodes_[target].sources, from.crossing.of(Form::Whole) != Form::Whole});
    nodes_[target].sources = static_cast<uint32_t>(sources_.size() - 1);
  }
  if (nodes_[from.node].sent == 0) return;
  // Later, so that edges that make edges don't nest deeply.
  defer([this, node = from.node, edge = static_cast<uint32_t>(nodes_[from.node].edges.size() - 1),
         count = nodes_[from.node].sent] { deliver(node, edge, 0, count); });
}

void FlowGraph::deliver(NodeId id, uint32_t edgeIndex, uint32_t first, uint32_t last) {
  const Node& node = nodes_[id];
  const Edge edge = node.edges[edgeIndex];
  const bool wantsMembers = edge.kind == Edge::Watch && edge.size != 0;
  for (uint32_t index = first; index < last; ++index) {
    const Location location = node.locations[index];
    const bool ownName = location.kind == Pointee::Bundle && location.id == id;
    const bool callable = isCallable(location);
    if (node.bundled && callable && ownName == wantsMembers) continue;
    if (location.kind == Pointee::Data && location.form >= node.pooled) {
      addToPool(location.id);
      continue;
    }
    if (callable && !wantsMembers && id != pool_ && joinsPool(node, location)) {
      addFunction(pool_, location);
      continue;
    }
    send(edge, location);
  }
}

void FlowGraph::flow(const Term& from, NodeId to) {
  if (from.node != to || !from.step.none()) attach(from, Edge::Copy, 0, to);
}

void FlowGraph::load(const Term& address, unsigned size, NodeId to) {
  attach(address, Edge::Load, size, to);
}

void FlowGraph::store(const Term& address, unsigned size, Lazy value) {
  if (!address) return;
  attach(address, Edge::Store, size, addValue(std::move(value), size));
  if (size == wordSize_) values_.back().address = address;
}

void FlowGraph::watch(const Term& term, std::function<void(const Location&)> onLocation,
                      bool members) {
  watchers_.push_back(std::move(onLocation));
  attach(term, Edge::Watch, members, static_cast<uint32_t>(watchers_.size() - 1));
}

void FlowGraph::send(const Edge& edge, Location location) {
  if (location.kind == Pointee::Device && edge.crossing.dropsDevice) return;
  if (location.kind == Pointee::Fixed && edge.crossing.dropsFixed) return;
  // What comes from elsewhere stands for any bytes, so mixing them up changes nothing.
  const Form form = edge.crossing.of(location.form);
  if (!isForeign(location) || form != Form::Blurred || location.form != Form::Whole)
    location.form = form;
  if (location.form == Form::Gone ||
      (location.form == Form::Piece && (edge.kind == Edge::Load || edge.kind == Edge::Store)))
    return;
  if (edge.step.none()) return arrive(edge, location);
  Locations moved;
  objects_.advance(location, edge.step, moved);
  for (const Location& each : moved) arrive(edge, each);
}

void FlowGraph::arrive(const Edge& edge, Location location) {
  ++steps_;
  if (location.kind == Pointee::Data && location.loose && edge.crossing.passes)
    location = objects_.passed(location);
  if (location.kind == Pointee::Function && edge.crossing.dropsDevice) location.loose = false;
  if (edge.kind == Edge::Copy) return add(edge.target, location);
  if (edge.kind == Edge::Watch) return watchers_[edge.target](location);
  const bool loads = edge.kind == Edge::Load;
  // Bytes from outside are text and numbers.
  const auto yield = [&](Pointee kind, uint32_t id = 0) {
    if (loads && (edge.size >= wordSize_ || kind == Pointee::Device))
      add(edge.target, {.kind = kind, .form = location.form, .id = id});
  };
  switch (location.kind) {
    case Pointee::Data:
      use(location.id);
      return loads ? loadAt(location, edge.size, edge.target)
                   : write(location, edge.size, edge.target);
    case Pointee::Pooled:
      return loads ? flow({pooled_, {}, edge.size < 4 ? kCut : kLocal}, edge.target)
                   : connect(edge.target, pool_, Form::Blurred);
    case Pointee::Fixed:
      if (objects_.isDevice(location.id)) return yield(Pointee::Device, kFromFixed);
      return yield(Pointee::Outside, isWhole(location) ? kFromFixed : kLikelyNumber);
    case Pointee::Device:
      return yield(Pointee::Unknown, location.id);
    case Pointee::Unknown:
    case Pointee::Outside:
      // All that outside code can point at is already taken to hold anything.
      if (loads)
        return yield(location.kind,
                     location.id == kLikelyNumber && isWhole(location) ? 0 : location.id);
      if (location.id != 0 && (location.id == kFromFixed || !isWhole(location))) return;
      if (location.form != Form::Whole) return connect(edge.target, pool_, Form::Blurred);
      return connect(edge.target, location.kind == Pointee::Unknown ? strays_ : givenAway_,
                     Form::Whole);
    case Pointee::Function:
      // An import may be a variable, too.
      if (objects_.isImport(location.id)) yield(Pointee::Outside);
      return;
    case Pointee::Bundle:
      return;
  }
}

Term FlowGraph::combine(const Term& pointer, const Term& other, const Step& step, bool subtracts) {
  if (!pointer) return {};
  const Term added = pointer.crossed(kAdded).crossed({.dropsDevice = true, .dropsFixed = true});
  if (!other) return added.moved(step);
  const NodeId passed = addNode();
  const NodeId witness = addNode();
  flow(other.crossed({{Form::Whole, Form::Gone, Form::Gone, Form::Gone}}), witness);
  watch(added, [=, this](const Location& location) {
    if (!subtracts && location.form == Form::Whole && location.kind == Pointee::Data)
      return add(passed, location);
    undecided_.push_back({witness, passed, subtracts, location});
  });
  return {passed, step};
}

// In a sum, a whole pointer shows the other operand to be the index. Two whole pointers into one
// object differ by a length. Neither is plain until all else has settled.
bool FlowGraph::releaseOperands() {
  const bool any = !undecided_.empty();
  for (const Operand& operand : std::exchange(undecided_, {})) {
    ++steps_;
    const bool trace =
        std::ranges::any_of(nodes_[operand.other].locations, [&](const Location& other) {
          if (other.kind != Pointee::Data) return false;
          return !operand.subtracts ||
                 (operand.location.kind == Pointee::Data && other.id == operand.location.id);
        });
    if (trace) continue;
    Location location = operand.location;
    location.form = Form::Blurred;
    add(operand.passed, location);
  }
  return any;
}

std::vector<FunctionId> FlowGraph::functionsOf(
    NodeId node, llvm::function_ref<bool(const Location&)> counts) const {
  std::vector<FunctionId> functions;
  llvm::SmallSetVector<NodeId, 4> bundles;
  bundles.insert(node);
  for (size_t next = 0; next < bundles.size(); ++next) {
    for (const Location& location : nodes_[bundles[next]].locations) {
      if (!counts(location)) continue;
      if (location.kind == Pointee::Function) functions.push_back(location.id);
      if (location.kind == Pointee::Bundle) bundles.insert(location.id);
    }
  }
  sortUnique(functions);
  return functions;
}

bool FlowGraph::solve(size_t budget) {
  while (!deferred_.empty() || !queue_.empty() || releaseOperands()) {
    if (steps_ > budget) return false;
    if (deferred_.empty() && queue_.empty()) continue;
    if (!deferred_.empty()) {
      const std::function<void()> work = std::move(deferred_.back());
      deferred_.pop_back();
      work();
      continue;
    }
    const NodeId id = queue_.front();
    queue_.pop_front();
    Node& node = nodes_[id];
    node.queued = false;
    const auto last = static_cast<uint32_t>(node.locations.size());
    const uint32_t first = std::exchange(node.sent, last);
    const auto edges = static_cast<uint32_t>(node.edges.size());
    for (uint32_t edge = 0; edge < edges; ++edge) deliver(id, edge, first, last);
  }
  return true;
}

}  // namespace stackcheck
