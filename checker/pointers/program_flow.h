// Builds the flow graph of a whole program from its functions' traces, on demand: a value gets a
// node only once an indirect call, or the address of a store, depends on it.
#pragma once

#include "checker/pointers/body.h"
#include "checker/pointers/copy_loops.h"
#include "checker/pointers/flow_graph.h"
#include "checker/pointers/library_models.h"
#include "checker/pointers/resolve.h"
#include "checker/pointers/vtables.h"

namespace stackcheck {

class ProgramFlow {
 public:
  struct Site {
    FunctionId function;
    // An index into the function's Trace::calls.
    uint32_t call;
    NodeId targets;
    // Its pointer comes from somewhere other than a constant table.
    bool variable;
  };

  ProgramFlow(const CodeMap& code, const Program& program, const DebugTypes& types,
              const PointerHints& hints, bool open);

  // False if the budget ran out. `bindMore` runs whenever all has settled, and says whether it did
  // anything.
  bool solve(llvm::function_ref<bool()> bindMore);
  // A function that has been in memory is bound to a site only on request, since its type may rule
  // it out. These sites have got such functions since the last time.
  std::set<size_t> takeWaitingSites() { return std::exchange(waitingSites_, {}); }
  void bindTarget(const Site& site, const Location& target) {
    bindTarget(locals_[site.function].firstCall + site.call, target);
  }
  const std::vector<Site>& sites() const { return sites_; }
  const std::vector<Body>& bodies() const { return bodies_; }
  const Vtables& vtables() const { return vtables_; }
  FlowGraph& graph() { return graph_; }
  Objects& objects() { return objects_; }
  // The load whose result a node is, if any.
  const Access* loadOf(NodeId node) const { return loads_.find(node); }
  // The stores that anything reads, each with the node of its value.
  const std::vector<std::pair<Access, NodeId>>& storedValues() const { return storedValues_; }

 private:
  // A register, or kStackWord + the index of a word from the callee's first stack pointer.
  using Port = uint32_t;
  static constexpr Port kStackWord = 64;
  using CallId = uint32_t;
  // A function, or else a bundle of them.
  using CalleeId = uint32_t;

  // A pointer whose base may still be a plain number or frame offset, which is given an object only
  // when all its arithmetic is known.
  struct Expression {
    enum Base : uint8_t { None, Node, Number, Frame };
    Base base = None;
    Term term;
    // It may also still be this number, which a call or a store could have overwritten.
    std::optional<Step> number;

    bool empty() const { return base == None && !number; }
    Expression moved(const Step& step) const {
      return {base, term.moved(step),
              number.transform([&](const Step& each) { return each.then(step); })};
    }
    Expression crossed(const Crossing& crossing) const {
      return {base, term.crossed(crossing), number};
    }
  };
  // A call and one of its callees. What passes between them is no surer than the pointer that
  // joined them.
  struct Binding {
    CallId call;
    CalleeId callee;
    bool blurred = false;

    Crossing crossing() const { return blurred ? kBlurred : kLocal; }
  };
  struct Call {
    FunctionId caller = kNoFunction;
    uint32_t index = 0;
    // For the call that a bundle makes to its members: that bundle. For a task's start: its data.
    std::optional<CalleeId> bundle;
    std::optional<Term> onlyArgument;
    std::optional<ObjectId> block;
    // It may reach code outside the image.
    bool leaves = false;
    std::vector<Binding> callees;
    std::map<Register, NodeId> results;
  };
  struct Result {
    NodeId node = kNoNode;
    // Some path leaves the register as the caller had it.
    bool kept = false;
  };
  struct ArgumentCopy {
    Port to;
    int64_t toOffset;
    Port from;
    int64_t fromOffset;
  };
  // A store through one argument, of another or of what `load` reads through that.
  struct ArgumentStore {
    const StoreEvent* store;
    Port to;
    Port from;
    const Definition* load;
  };
  struct Callee {
    LibraryModel model;
    // These are followed at each call, so that callers don't get one another's pointers.
    std::vector<ArgumentStore> stores;
    std::vector<ArgumentCopy> copies;
    const PointerHints::Spawner* spawner = nullptr;
    std::optional<CallId> members;
    std::vector<Binding> callers;
    std::map<Port, NodeId> parameters;
    std::map<Register, Result> results;
    // What callers that the image doesn't show may pass.
    Term strangers;
    size_t directCalls = 0;
  };
  struct Locals {
    std::vector<std::optional<Expression>> expressions;
    CallId firstCall = 0;
    bool divided = false;
    std::optional<bool> reachesArguments;
    std::optional<Bytes> spilledArguments;
  };

  // In values.cpp.
  Expression expressionOf(FunctionId function, const Value& value, int depth = 0);
  Expression expressionNamed(FunctionId function, const Value& value, int depth);
  Expression define(FunctionId function, ValueId id, int depth);
  Expression operation(FunctionId function, const Definition& definition, int depth);
  Expression sum(FunctionId function, const Value& a, const Value& b, int depth);
  Expression combination(FunctionId function, const Expression& pointer, const Value& other,
                         const Step& step, bool subtracts, int depth);
  Expression either(FunctionId function, const Expression& a, const Expression& b);
  Expression later(std::function<void(NodeId)> fill);
  Term termOf(FunctionId function, const Expression& expression, bool used = false);
  Term termOf(FunctionId function, const Value& value) {
    return termOf(function, expressionOf(function, value));
  }
  Term addressOf(FunctionId function, const Value& base, const Step& step);
  Term numberTerm(const Step& step, bool used);
  Term frameTerm(FunctionId function, const Step& step);
  Location frameLocation(FunctionId function, int64_t offset);
  void loadValue(FunctionId function, const Definition& load, NodeId to);
  void loadFromFrame(FunctionId function, int64_t offset, unsigned size, const Value* remembered,
                     NodeId to);
  bool reachesArguments(FunctionId function);
  Bytes spilledArguments(FunctionId function);
  void exposeSlots(ObjectId object);
  void addStores(FunctionId function);

  Term noteStored(FunctionId function, const StoreEvent& store, const Term& value);
  FlowGraph::Lazy valueOf(FunctionId function, const StoreEvent& store);
  bool mayStorePointer(FunctionId function, const StoreEvent& store);
  Term token(Pointee kind);

  // In copies.cpp.
  void copyWords(const Term& to, const FlowGraph::Lazy& from, int64_t begin, int64_t end);
  void copyPiece(const Term& to, const FlowGraph::Lazy& from, const Step& step, unsigned size);
  void copy(const Term& to, const FlowGraph::Lazy& from, Range length);
  std::optional<Port> portHolding(FunctionId function, const Value& value) const;
  bool hasFewCallers(FunctionId function) const;
  bool leaveToCallers(FunctionId function, const StoreEvent& store);
  void storeAt(CallId call, FunctionId callee, const ArgumentStore& what);
  void addCopyLoop(FunctionId function, const CopyLoop& loop);
  void copyAt(CallId call, const ArgumentCopy& what, Range length);

  // In calls.cpp.
  void addCalls(FunctionId function);
  void watchTargets(CallId call, const Term& targets, bool members);
  void bindTarget(CallId call, const Location& target);
  FunctionId pastStubs(FunctionId function) const;
  CalleeId bundleOf(NodeId node);
  void bind(Binding binding);
  bool bindSpecially(Binding binding);
  bool isReplacedByModel(FunctionId id) const;
  void bindOutside(CallId call);
  void bindResult(Binding binding, Register name, NodeId to);
  void pass(Binding binding, Port port, NodeId to);
  Term argument(CallId call, Port port);
  const Value* valueAt(const Snapshot& state, Port port) const;
  Term passed(const Term& term);
  Port portOf(size_t argument) const;

  bool neverWritten(FunctionId id, Register name);
  void passFromStranger(const Term& arguments, Port port, NodeId to);
  NodeId parameter(CalleeId callee, Port port);
  Result resultOf(CalleeId callee, Register name);
  NodeId callResult(CallId call, Register name);
  void admitStrangers(CalleeId callee, const Term& arguments);
  bool isSnippet(CalleeId callee) const;

  // In program_flow.cpp.
  std::vector<FunctionId> functionsWithUnseenCallers() const;
  std::set<FunctionId> functionsInReadTables();
  void admitUnseenCallers(const std::vector<FunctionId>& functions);
  void readUnreadTables();

  const CodeMap& code_;
  const Abi& abi_;
  const Program& program_;
  const DebugTypes& types_;
  const PointerHints& hints_;
  std::vector<Body> bodies_;
  Objects objects_;
  Vtables vtables_;
  FlowGraph graph_;
  std::vector<Locals> locals_;
  std::deque<Call> calls_;
  std::deque<Callee> callees_;
  std::map<NodeId, CalleeId> bundles_;
  std::map<Pointee, NodeId> tokens_;
  std::vector<Site> sites_;
  std::set<size_t> waitingSites_;
  FlatMap<bool> bound_;
  FlatMap<Access> loads_;
  std::vector<std::pair<Access, NodeId>> storedValues_;
  NodeId threadLocals_;

  // Indexed addresses made from a constant, which may lie below the table that they index.
  std::vector<std::pair<Step, NodeId>> indexedNumbers_;
};

}  // namespace stackcheck
