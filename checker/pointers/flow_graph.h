// Inclusion-based points-to analysis (Andersen's), with fields told apart by offset.
//
// Two rules keep it linear. A node that would point at many objects puts them in one pool, whose
// contents are all mixed. A node with many functions passes on its own name instead of them.
// What is stored is only worked out once something reads the place.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <array>
#include <deque>
#include <functional>
#include <map>

#include "checker/pointers/objects.h"

namespace stackcheck {

// What an edge does to the locations that cross it.
struct Crossing {
  // What each form becomes.
  std::array<Form, 4> forms{Form::Whole, Form::Blurred, Form::Piece, Form::Gone};
  // They leave the function: see Location::loose.
  bool passes = false;
  bool dropsDevice = false;
  bool dropsFixed = false;

  Form of(Form form) const { return forms[static_cast<size_t>(form)]; }
  Crossing then(const Crossing& next) const {
    return {{next.of(forms[0]), next.of(forms[1]), next.of(forms[2]), Form::Gone},
            passes || next.passes,
            dropsDevice || next.dropsDevice,
            dropsFixed || next.dropsFixed};
  }
};

inline constexpr Crossing kLocal;
inline constexpr Crossing kPassed{.passes = true};
inline constexpr Crossing kStored{.passes = true, .dropsDevice = true};
inline constexpr Crossing kAdded{{Form::Whole, Form::Blurred, Form::Gone, Form::Gone}};
inline constexpr Crossing kBlurred{{Form::Blurred, Form::Blurred, Form::Piece, Form::Gone}};
inline constexpr Crossing kScrambled{
    {Form::Blurred, Form::Blurred, Form::Gone, Form::Gone}, false, true, true};
inline constexpr Crossing kCut{{Form::Piece, Form::Piece, Form::Piece, Form::Gone}, false, true};
inline constexpr Crossing kJoined{
    {Form::Blurred, Form::Blurred, Form::Blurred, Form::Gone}, false, true};

// The locations of a node, moved by a step.
struct Term {
  NodeId node = kNoNode;
  Step step;
  Crossing crossing;

  explicit operator bool() const { return node != kNoNode; }
  Term moved(const Step& next) const { return {node, step.then(next), crossing}; }
  Term crossed(const Crossing& next) const { return {node, step, crossing.then(next)}; }
};

class FlowGraph {
 public:
  using Lazy = std::function<Term()>;

  // `firstUse` hears of each object that a pointer first reads or writes.
  FlowGraph(Objects& objects, unsigned wordSize, std::function<void(ObjectId)> firstUse);

  NodeId addNode();
  NodeId addNode(const Locations& locations);
  void add(NodeId node, Location location);
  void flow(const Term& from, NodeId to);
  // For a sum or difference of two unknown numbers: moves the locations of `pointer` by `step`,
  // except those that `other` shows to be mere traces.
  Term combine(const Term& pointer, const Term& other, const Step& step, bool subtracts);
  void load(const Term& address, unsigned size, NodeId to);
  void store(const Term& address, unsigned size, Lazy value);
  // The same for one place, without counting as a use of its object.
  void loadAt(const Location& place, unsigned size, NodeId to);
  void storeAt(const Location& place, unsigned size, Lazy value);
  // Code outside the image gets these pointers, and may fill whatever they reach.
  void giveAway(const Term& pointers) { flow(pointers.crossed(kStored), givenAway_); }
  // With `members`, a node that is a bundle shows its functions instead of its name.
  void watch(const Term& term, std::function<void(const Location&)> onLocation,
             bool members = false);
  void use(ObjectId id);
  void defer(std::function<void()> work) { deferred_.push_back(std::move(work)); }

  // False if that takes more steps than the budget, which leaves the sets incomplete.
  bool solve(size_t budget);
  // Fixed addresses and pointers from elsewhere stand still until this is called, because where
  // they go depends on where the program's own pointers have gone.
  void releaseForeigners();
  // Works out every stored word, and tells of each one's address and value once they are solved.
  void evaluateStores();
  void forEachStore(llvm::function_ref<void(const Term& address, NodeId value)> visit) const;

  std::span<const Location> locationsOf(NodeId node) const { return nodes_[node].locations; }
  bool drawsOnPool(NodeId node) const { return nodes_[node].pooled <= Form::Blurred; }
  // Through bundles. Sorted.
  std::vector<FunctionId> functionsOf(NodeId node,
                                      llvm::function_ref<bool(const Location&)> counts) const;
  // The nodes that flow into this one, and whether that blurs them.
  template <typename Visit>
  void forEachSource(NodeId node, Visit visit) const {
    for (uint32_t link = nodes_[node].sources; link != kNoLink; link = sources_[link].next)
      visit(sources_[link].node, sources_[link].blurs);
  }
  // All that has gone into the pool, apart from its objects.
  NodeId pool() const { return pool_; }
  // What code outside the image can get at.
  NodeId givenAway() const { return givenAway_; }
  // What was stored through a pointer that could be any, and so may be anywhere.
  NodeId strays() const { return strays_; }
  // So little work has been done that precision costs nothing.
  bool isSmall() const;
  bool isRead(ObjectId id) const {
    return id < memories_.size() && memories_[id] && memories_[id]->read;
  }

 private:
  struct Edge {
    enum Kind : uint8_t { Copy, Load, Store, Watch };
    Kind kind;
    Crossing crossing;
    uint8_t size;
    // A node, or an index into values_ or watchers_.
    uint32_t target;
    Step step;
  };
  static constexpr uint32_t kNoLink = UINT32_MAX;
  struct Source {
    NodeId node;
    uint32_t next;
    bool blurs;
  };
  struct Node {
    llvm::SmallVector<Location, 2> locations;
    llvm::SmallVector<Edge, 1> edges;
    uint32_t sources = kNoLink;
    uint32_t sent = 0;
    std::array<uint8_t, 3> places{};
    uint32_t functions = 0;
    bool queued = false;
    // Locations of this form, or a worse one, go to the pool.
    Form pooled = Form::Gone;
    // The best form in which it has Pointee::Pooled.
    Form tokens = Form::Gone;
    bool bundled = false;
  };
  // The words from `first` at multiples of `stride`, or that one word.
  struct Shape {
    int32_t first = 0;
    uint32_t stride = 0;
    auto operator<=>(const Shape&) const = default;
    bool overlaps(const Shape& other) const;
  };
  struct Cell {
    NodeId written = kNoNode;
    NodeId seen = kNoNode;
    llvm::SmallVector<std::pair<uint32_t, Form>, 1> waiting;
    bool everyWord = false;

    bool isWritten() const { return written != kNoNode || !waiting.empty(); }
  };
  struct Memory {
    std::map<Shape, Cell> words;
    std::map<Shape, Cell> smears;
    std::vector<int32_t> initialWords;
    bool used = false;
    bool read = false;
    bool pooled = false;
    bool givenAway = false;
  };
  struct Operand {
    NodeId other;
    NodeId passed;
    bool subtracts;
    Location location;
  };
  struct StoredValue {
    Lazy make;
    Crossing crossing;
    Term term;
    // For a store of a whole word.
    Term address;
  };

  void attach(const Term& from, Edge::Kind kind, unsigned size, uint32_t target);
  void send(const Edge& edge, Location location);
  void deliver(NodeId id, uint32_t edgeIndex, uint32_t first, uint32_t last);
  void arrive(const Edge& edge, Location location);
  bool admitPlace(NodeId id, Location& location);
  bool admitForeigner(NodeId id, Location& location);
  static bool joinsPool(const Node& node, const Location& function);
  void addFunction(NodeId id, const Location& location);
  bool releaseOperands();
  void push(NodeId id, const Location& location);

  // In cells.cpp.
  bool isPooled(ObjectId id) const {
    return id < memories_.size() && memories_[id] && memories_[id]->pooled;
  }
  Memory& memoryOf(ObjectId id);
  llvm::SmallVector<Shape, 2> shapesOf(const Location& place, unsigned size);
  template <typename Visit>
  void forEachOverlap(Memory& memory, const Shape& shape, Visit visit);
  Cell& cellOf(ObjectId id, const Shape& shape);
  NodeId writtenTo(Cell& cell);
  void link(Cell& written, const Cell& read);
  NodeId seenAt(ObjectId id, const Shape& shape);
  void write(const Location& place, unsigned size, uint32_t value);
  // `address` is the form of the pointer that the value is stored through.
  void connect(uint32_t value, NodeId to, Form address);
  uint32_t addValue(Lazy make, unsigned size);
  const Term& evaluate(uint32_t value);
  void exchangeWith(ObjectId id, NodeId reader, uint32_t value);
  void addToPool(ObjectId id);
  void giveAwayObject(ObjectId id);

  Objects& objects_;
  const unsigned wordSize_;
  std::function<void(ObjectId)> firstUse_;
  std::deque<Node> nodes_;
  std::vector<std::unique_ptr<Memory>> memories_;
  std::deque<StoredValue> values_;
  std::deque<std::function<void(const Location&)>> watchers_;
  std::deque<NodeId> queue_;
  std::vector<std::function<void()>> deferred_;
  std::vector<Operand> undecided_;
  FlatMap<bool> bundledMembers_;
  std::vector<Source> sources_;
  std::optional<std::vector<std::pair<NodeId, Location>>> held_{std::in_place};
  NodeId pool_;
  NodeId pooled_;
  NodeId strays_;
  NodeId givenAway_;
  uint32_t poolValue_;
  uint32_t outsideValue_;
  size_t steps_ = 0;
};

}  // namespace stackcheck
