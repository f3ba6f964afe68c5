#include "checker/frames/interpreter.h"

#include <algorithm>

namespace stackcheck {
namespace {

constexpr size_t kBaseSteps = 1 << 20;
constexpr size_t kStepsPerLine = 64;
constexpr size_t kWorkPerStep = 4;
constexpr size_t kMostLines = 1 << 22;
constexpr size_t kSmallFunctionLines = 128;
constexpr int kMostTableRevisions = 8;

}  // namespace

Interpreter::Interpreter(const CodeMap& code)
    : code_(code),
      abi_(code.abi()),
      listing_(code),
      executor_(code, trace_),
      blocks_(abi_, listing_, trace_, executor_.returnId()) {}

void Interpreter::start(const Routine& routine, bool detailed,
                        std::span<const KnownValue> arguments) {
  routine_ = &routine;
  detailed_ = detailed;
  arguments_ = arguments;
  listing_.startFunction(routine.entry);
  const std::vector<LandingPad>& pads = code_.image().landingPads;
  landingPads_ = {std::ranges::lower_bound(pads, listing_.extent().begin, {}, &LandingPad::begin),
                  std::ranges::lower_bound(pads, listing_.extent().end, {}, &LandingPad::begin)};
  tables_.starts.clear();
  tables_.evaluations.clear();
  dependencies_.clear();
  sweep_.reset();
}

Interpreter::Reading Interpreter::attemptPlainly(bool sketch) {
  Reading plain{.sketch = sketch};
  attempt(plain);
  if ((!sketch || sketchSuffices()) && missesLandingPads()) {
    plain.trapsThrow = true;
    attempt(plain);
  }
  if (!sketch || sketchSuffices()) return plain;
  // It may have taken data for a table or for code.
  if (!jumps_.empty()) start(*routine_, detailed_, arguments_);
  return attemptPlainly(false);
}

bool Interpreter::sketchSuffices() const {
  return !trace_.needsNumbers && trace_.causes.empty() &&
         std::ranges::all_of(trace_.returns,
                             [](const ReturnEvent& event) { return event.clobbered == 0; });
}

const Trace& Interpreter::glanceAt(const Routine& routine) {
  start(routine, false, {});
  attemptPlainly(true);
  return trace_;
}

const Trace& Interpreter::interpret(const Routine& routine, bool detailed,
                                    std::span<const KnownValue> arguments) {
  start(routine, detailed, arguments);
  const Reading plain = attemptPlainly(!detailed);
  if (!jumps_.empty() && (isConfused() || seemsToOverrunTable()) &&
      !hasCause({CauseKind::Budget})) {
    sweep_.emplace(code_, listing_.decoder());
    tables_.evaluations.clear();
    listing_.startFunction(routine.entry);
    attempt(plain);
  }
  if (hasCause({CauseKind::Dynamic, CauseKind::Jump}) && callsSnippet()) {
    // An optimiser may have moved the calculation of a size into a function, or kept the return
    // address in a register that one spares.
    attempt({.absorbsSnippets = true, .trapsThrow = plain.trapsThrow});
    if (isConfused() || hasCause({CauseKind::Dynamic})) attempt(plain);
  }
  if (!isConfused() || hasCause({CauseKind::Budget})) return trace_;
  const bool absorbed = !trace_.absorbed.empty();
  if (trace_.calls.empty() && !absorbed) return trace_;
  attempt({.doubtsReturns = true, .trapsThrow = plain.trapsThrow});
  // Better that a callee keeps its own cause, where a rule can settle it for all its callers.
  if (isConfused() && absorbed) attempt({.absorbsCallees = false, .trapsThrow = plain.trapsThrow});
  if (isConfused()) attempt(plain);
  return trace_;
}

void Interpreter::attempt(Reading reading) {
  reading_ = reading;
  for (int revision = 0;; ++revision) {
    settle();
    const bool overran = std::ranges::any_of(tables_.guessed, [&](const Extent& entries) {
      const auto next = tables_.starts.lower_bound(entries.begin);
      return next != tables_.starts.end() && entries.contains(*next);
    });
    if (!overran || reading.sketch || revision == kMostTableRevisions) break;
    listing_.startFunction(routine_->entry);
  }
  const ReturnEvent* first = nullptr;
  for (const ReturnEvent& event : trace_.returns) {
    if (!trace_.live(event)) continue;
    if (first == nullptr) first = &event;
    if (event.stackChange != first->stackChange) {
      trace_.causes.push_back(
          {event, CauseKind::StackPointer, "returns with different stack pointers", true});
      break;
    }
  }
}

void Interpreter::settle() {
  trace_.clear();
  listing_.forgetBlocks();
  blocks_.clear(detailed_, reading_.sketch);
  tables_.guessed.clear();
  tables_.ledElsewhere = false;
  contexts_.assign(1, {});
  jumps_.clear();
  deferred_.clear();
  tableIds_.clear();
  sharedTables_.clear();
  steps_ = 0;
  resumesContext_ = false;
  contextIds_.clear();

  executor_.startFunction(routine_->entry, listing_.extent(), detailed_);
  for (size_t index = 0; index < arguments_.size(); ++index) {
    if (arguments_[index].kind == KnownValue::Constant)
      executor_.setArgument(index, arguments_[index].number);
  }
  blocks_.flow(executor_.state(), {listing_.enter(routine_->entry)}, kNoBlock, 0);
  size_t firstRun = 0;
  do {
    firstRun = trace_.superseded.size();
    while (const std::optional<BlockId> id = blocks_.next()) {
      run(*id);
      if (reading_.sketch && (trace_.needsNumbers || !trace_.causes.empty())) return;
      if (exhaustsBudget()) return;
    }
  } while (resolveJumps(firstRun) || (firstRun != 0 && resolveJumps(0)) || releaseDeferred());
}

bool Interpreter::exhaustsBudget() {
  if (steps_ <= kBaseSteps + kStepsPerLine * listing_.size() && listing_.size() <= kMostLines)
    return false;
  if (!hasCause({CauseKind::Budget}))
    executor_.addCause(CauseKind::Budget, "has more paths than the analysis follows");
  return true;
}

// Jumps wait until all else has settled, so that a table is read once, with its whole index range.
// Those that have run since `firstRun` are the likeliest to have changed.
bool Interpreter::resolveJumps(size_t firstRun) {
  bool changed = false;
  for (const auto& [id, mode] : jumps_) {
    Block& block = blocks_[id];
    if (!block.jump || block.lastRun < firstRun) continue;
    const auto isOwn = [&](Address pointer) {
      return isLabel(pointer, block.jumpAt, block.key.context);
    };
    JumpTargets targets = findJumpTargets(
        {code_, executor_, trace_, mode, isOwn, block.jumpsClean, sweep_ ? &*sweep_ : nullptr},
        *block.jump, tables_);
    steps_ += targets.labels.size() + 1 + std::exchange(tables_.work, 0) / kWorkPerStep;
    if (exhaustsBudget()) return false;
    // A sketch is trusted only with a table whose bounds are checked.
    trace_.needsNumbers |= targets.pointer || targets.unknown || targets.returns ||
                           targets.labels.empty() || !tables_.guessed.empty();
    if (reading_.sketch && trace_.needsNumbers) return false;
    if (targets == block.targets) continue;
    block.targets = std::move(targets);
    blocks_.enqueue(id);
    changed = true;
  }
  return changed;
}

JumpTargets Interpreter::targetsOf(const Value& value) {
  TableLayout tables;
  return findJumpTargets({code_, executor_, trace_, 0, [](Address) { return false; }}, value,
                         tables);
}

bool Interpreter::releaseDeferred() {
  while (!deferred_.empty()) {
    std::ranges::pop_heap(deferred_, std::greater{});
    const BlockId id = deferred_.back().second;
    deferred_.pop_back();
    if (std::exchange(blocks_[id].released, true)) continue;
    blocks_.enqueue(id);
    return true;
  }
  return false;
}

bool Interpreter::seemsToOverrunTable() const {
  const auto callsNowhere = [&](const CallEvent& call) {
    return trace_.live(call) && call.callee && code_.routineAt(*call.callee) == nullptr &&
           !code_.mayBeCode(*call.callee);
  };
  const auto clobbers = [&](const ReturnEvent& event) {
    return trace_.live(event) && event.clobbered != 0;
  };
  return tables_.ledElsewhere ||
         (!tables_.guessed.empty() && (std::ranges::any_of(trace_.calls, callsNowhere) ||
                                       std::ranges::any_of(trace_.returns, clobbers)));
}

bool Interpreter::isSnippet(const Routine* routine) const {
  constexpr uint64_t kLargestSnippet = 64;
  return routine != nullptr && routine != routine_ && routine->kind == Routine::Code &&
         routine->size != 0 && routine->size <= kLargestSnippet;
}

bool Interpreter::callsSnippet() const {
  return std::ranges::any_of(trace_.calls, [&](const CallEvent& call) {
    return call.callee && isSnippet(code_.routineAt(*call.callee));
  });
}

bool Interpreter::missesLandingPads() const {
  const Address mode = routine_->entry - code_.withoutMode(routine_->entry);
  return std::ranges::any_of(landingPads_, [&](const LandingPad& pad) {
    return listing_.isDecoded(pad.begin | mode) && !listing_.hasRun(pad.pad | mode);
  });
}

bool Interpreter::hasCause(std::initializer_list<CauseKind> kinds) const {
  return std::ranges::any_of(trace_.causes, [&](const CauseEvent& cause) {
    return trace_.live(cause) && std::ranges::count(kinds, cause.kind) != 0;
  });
}

bool Interpreter::isConfused() const {
  return hasCause({CauseKind::Undecoded, CauseKind::StackPointer, CauseKind::StackSwitch,
                   CauseKind::Jump, CauseKind::Budget});
}

Summary Interpreter::summary() const {
  // The context that it resumes may be its caller's.
  Summary result{.returns = isConfused() || resumesContext_,
                 .returnsTwice = routine_->summary.returnsTwice || trace_.savesReturnAddress};
  for (const ReturnEvent& event : trace_.returns) {
    if (!trace_.live(event)) continue;
    result.returns = true;
    result.clobbered |= event.clobbered;
    result.stackChange = event.stackChange;
  }
  // Its own cause fails the check. Its callers' frames are best read by the ABI.
  if (isConfused()) result.clobbered = 0, result.stackChange = 0;
  const bool popsArguments = result.stackChange > 0 && abi_.linkRegister == kNoRegister;
  const bool bendsAbi =
      trace_.needsCaller || result.clobbered != 0 || (result.stackChange != 0 && !popsArguments);
  const bool small = listing_.size() <= kSmallFunctionLines && !result.returnsTwice;
  const bool leavesOddly = std::ranges::any_of(
      trace_.causes, [&](const CauseEvent& cause) { return cause.leaves && trace_.live(cause); });
  result.needsCaller = leavesOddly || (bendsAbi && small && result.returns && !resumesContext_ &&
                                       trace_.causes.empty());
  result.small = result.needsCaller && small;
  return result;
}

ValueId Interpreter::allocateIds(LineId first) {
  size_t count = 0;
  for (LineId line = first; line != kNoLine && (line == first || !listing_[line].leader);
       line = listing_[line].next) {
    count += listing_[line].opCount;
  }
  return trace_.allocate(count);
}

void Interpreter::run(BlockId id) {
  Block& block = blocks_[id];
  if (block.lastRun) {
    trace_.superseded[*block.lastRun] = true;
  } else {
    block.firstId = allocateIds(block.key.line);
  }
  block.lastRun = trace_.superseded.size();
  trace_.superseded.push_back(false);
  block.jump.reset();
  executor_.startRun(block.entry, *block.lastRun);
  block_ = id;
  context_ = block.key.context;
  flags_ = block.key.flags;
  callsInRun_ = 0;
  after_ = After::Other;
  steps_ += block.entry.slots.size() / 16;

  if (block.key.table != 0) {
    line_ = listing_[block.key.line];
    executor_.moveTo(code_.withoutMode(line_.pointer));
    return reachLabels(*sharedTables_[block.key.table - 1]);
  }
  ValueId firstId = block.firstId;
  for (LineId next = block.key.line;; ++steps_) {
    line_ = listing_[next];
    listing_[next].ran = true;
    executor_.moveTo(code_.withoutMode(line_.pointer));
    if (!line_.padding) after_ = After::Other;
    const bool runs = line_.predicate == Condition::Always || passesPredicate(line_);
    if (runs && !execute(line_, firstId)) return;
    firstId += line_.opCount;
    next = line_.next;
    if (next == kNoLine) return fallOut(line_);
    if (listing_[next].leader) return fallInto(next);
  }
}

bool Interpreter::passesPredicate(const Line& line) {
  flags_.matters |=
      std::ranges::any_of(listing_.opsOf(line),
                          [&](const Op& op) {
                            return op.dst == abi_.stackPointer ||
                                   (op.dst == abi_.linkRegister && op.kind != OpKind::Call);
                          }) &&
      listing_.opsOf(line).back().kind != OpKind::Jump;
  const FlagStates taken = flags_.where(line.predicate);
  const FlagStates skipped = flags_.where(negated(line.predicate));
  if (taken.possible == 0) return false;
  if (skipped.possible != 0) {
    blocks_[block_].testsProbe |= executor_.testsProbe();
    State other;
    other.assign(executor_.state(), abi_.registerCount);
    std::swap(other, executor_.state());
    const uint32_t context = context_;
    const Executor::Path path = executor_.path();
    flags_ = skipped;
    if (executor_.assume(negated(line.predicate), executor_.state())) {
      line.next == kNoLine ? fallOut(line) : flowTo(executor_.state(), line.next, flags_);
    }
    std::swap(other, executor_.state());
    executor_.resume(path);
    context_ = context;
    if (!executor_.assume(line.predicate, executor_.state())) {
      flags_ = skipped;
      return false;
    }
  }
  flags_ = taken;
  return true;
}

bool Interpreter::execute(const Line& line, ValueId firstId) {
  trace_.usesFloatingPoint |= line.usesFloatingPoint;
  if (reading_.trapsThrow) {
    const LandingPad* pad = landingPadAt(executor_.site().at);
    if (pad != nullptr && pad->begin == executor_.site().at) reachLandingPad(*pad);
  }
  for (const Op& op : listing_.opsOf(line)) {
    if (op.kind >= OpKind::Branch) return transfer(Op(op));
    if (op.kind == OpKind::Compare || op.kind == OpKind::ChangeFlags) flags_ = {};
    if (op.kind == OpKind::WriteSystem && op.a < kRegisterCount &&
        op.immediate == std::to_underlying(SystemRegister::Resumption))
      resumeAt(executor_.state().registers[op.a]);
    executor_.execute(op, firstId++);
  }
  return true;
}

// The line is the last before data, another function, or the end of its own.
void Interpreter::fallOut(const Line& line) {
  const Address pointer = line.following();
  const Address address = code_.withoutMode(pointer);
  if (after_ != After::Other && !goesOnAfterCall(line)) return;
  if (code_.image().bytesFrom(address).empty()) {
    return executor_.addCause(CauseKind::Undecoded, "runs off the end of its section");
  }
  goTo(pointer, false);
}

// A compiler ends a function with a call only if it knows that the call won't return. Hand-written
// code may go on into the next symbol, which shows in that the two make sense only together.
bool Interpreter::goesOnAfterCall(const Line& line) {
  const Address address = code_.withoutMode(line.following());
  const Extent extent = listing_.extentAround(line.pointer);
  const bool atEnd = extent.sized && address >= extent.end;
  const Routine* next = code_.routineAt(address);
  if (!atEnd) {
    return next != nullptr &&
           (extent.contains(address) || isClean() || summaryOf(line.following()).needsCaller);
  }
  const bool direct = after_ == After::Call && lastCallee_;
  const bool imported = direct && (code_.inLinkageTable(*lastCallee_) ||
                                   code_.image().bytesFrom(*lastCallee_).empty());
  if (after_ == After::Trap || imported || reading_.doubtsReturns) return false;
  if (next == nullptr) next = code_.routineAt(code_.nextStart(address));
  if (next == nullptr || !next->hasCode() || next->kind == Routine::ColdPart ||
      !onlyPadding(line.following(), code_.withoutMode(next->entry))) {
    return false;
  }
  const Summary rest = summaryOf(next->entry);
  const StackPlace place = StackPlace::at(executor_.stackPointer().low);
  const bool frameless = place.depth == 0 || place.region == Region::Fresh;
  return rest.needsCaller || (direct && frameless && (isClean() || !rest.returns));
}

bool Interpreter::onlyPadding(Address pointer, Address end) {
  constexpr Address kMostPadding = 64;
  if (end - code_.withoutMode(pointer) > kMostPadding) return false;
  while (code_.withoutMode(pointer) < end) {
    const Line& line = listing_[listing_.enter(pointer)];
    if (!line.padding || line.isCall) return false;
    pointer = line.following();
  }
  return true;
}

void Interpreter::fallInto(LineId next) {
  if (after_ != After::Other && reading_.doubtsReturns) {
    const BlockId other = blocks_.find({next, context_});
    if (other == kNoBlock && !blocks_[block_].released) {
      deferred_.emplace_back(line_.pointer, block_);
      std::ranges::push_heap(deferred_, std::greater{});
      return;
    }
    if (other != kNoBlock &&
        blocks_[other].entry.registers[abi_.stackPointer].low != executor_.stackPointer().low) {
      return;
    }
  }
  flowTo(executor_.state(), next, flags_);
}

void Interpreter::flowTo(const State& state, LineId line, FlagStates flags) {
  if (!flags.matters && listing_[line].predicate == Condition::Always) flags = {};
  if (!blocks_.flow(state, {line, context_, flags}, block_, line_.pointer)) {
    executor_.addCause(CauseKind::Dynamic, "takes more stack on each turn of a loop");
  }
}

}  // namespace stackcheck
