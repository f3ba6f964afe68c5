#include "checker/solve/solve.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <set>

namespace stackcheck {
namespace {

using testing::ElementsAre;

struct Call {
  FunctionId from;
  FunctionId to;
};

// Each call is made with its caller's whole frame in place. Function 0 is the one stack's entry.
Program programOf(const std::vector<Bytes>& frames, const std::vector<Call>& calls) {
  Program program;
  for (const Bytes frame : frames) program.functions.push_back({.frame = frame});
  for (const Call& call : calls) {
    program.functions[call.from].calls.push_back({.depth = frames[call.from], .target = call.to});
  }
  program.stacks.push_back({.entry = 0});
  return program;
}

Bytes sumOf(const Chain& chain) {
  Bytes sum = 0;
  for (const Step& step : chain) sum += step.bytes;
  return sum;
}

std::vector<FunctionId> functionsOf(const Chain& chain) {
  std::vector<FunctionId> functions;
  for (const Step& step : chain) functions.push_back(step.function);
  return functions;
}

std::vector<FunctionId> targetsOf(const Program& program, const CallSite& call) {
  return call.indirect() ? program.targetSets[call.targets].functions : std::vector{call.target};
}

// Walks every chain that the program allows, with each unstated function on it at most `visits`
// times.
class BruteForce {
 public:
  BruteForce(const Program& program, FunctionId entry, int visits)
      : program_(program), visits_(visits) {
    walk(entry, 0);
  }
  Bytes deepest = 0;
  std::set<FunctionId> withCause;

 private:
  bool endsInNever() const {
    return std::ranges::any_of(program_.neverChains, [&](const NeverChain& never) {
      return never.size() <= path_.size() &&
             std::equal(
                 never.rbegin(), never.rend(), path_.rbegin(),
                 [](const auto& step, FunctionId id) { return std::ranges::count(step, id); });
    });
  }
  void walk(FunctionId id, Bytes depth) {
    const Function& function = program_.functions[id];
    const int64_t most = function.recursionDepth > 0 ? function.recursionDepth : visits_;
    path_.push_back(id);
    if (std::ranges::count(path_, id) <= most && !endsInNever()) {
      deepest = std::max(deepest, depth + function.checkCost.value_or(function.frame));
      if (!function.checkCost) {
        if (!function.causes.empty()) withCause.insert(id);
        for (const CallSite& call : function.calls) {
          for (const FunctionId to : targetsOf(program_, call)) walk(to, depth + call.depth);
        }
      }
    }
    path_.pop_back();
  }

  const Program& program_;
  int visits_;
  std::vector<FunctionId> path_;
};

class RandomPrograms {
 public:
  explicit RandomPrograms(unsigned seed) : random_(seed) {}
  FunctionId below(size_t count) { return static_cast<FunctionId>(random_() % count); }

  void addCall(Program& program) {
    Function& caller = program.functions[below(program.functions.size())];
    CallSite call{.depth = below(caller.frame + 1), .tail = below(3) == 0};
    if (call.tail) call.depth = -8 * (static_cast<Bytes>(below(4)) / 2) + (below(8) == 0 ? 16 : 0);
    caller.frame = std::max(caller.frame, call.depth);
    if (below(6) == 0) {
      call.targets = 0;
    } else {
      call.target = below(program.functions.size());
    }
    caller.calls.push_back(call);
  }

  Program make(bool stated, bool never) {
    const size_t size = 2 + below(4);
    Program program;
    for (FunctionId id = 0; id < size; ++id) {
      Function function{.frame = below(100)};
      if (below(12) == 0) function.checkCost = 8;
      if (below(12) == 0) function.causes.push_back({CauseKind::Dynamic, id});
      if (stated && below(3) == 0) function.recursionDepth = 1 + below(3);
      program.functions.push_back(function);
      program.stacks.push_back({.entry = id});
    }
    program.targetSets.push_back({{0, 1 + below(size - 1)}});
    for (size_t calls = 1 + below(size + 2); calls > 0; --calls) addCall(program);
    for (size_t chains = never ? 1 + below(2) : 0; chains > 0; --chains) {
      NeverChain& chain = program.neverChains.emplace_back(2 + below(2));
      for (auto& step : chain) step = {below(size)};
    }
    return program;
  }

 private:
  std::mt19937 random_;
};

bool calls(const Program& program, FunctionId from, FunctionId to) {
  return std::ranges::any_of(program.functions[from].calls, [&](const CallSite& call) {
    return std::ranges::count(targetsOf(program, call), to) > 0;
  });
}

void expectRealCauses(const Program& program, const Result& result, FunctionId entry) {
  std::set<FunctionId> withCause;
  for (const uint32_t index : result.stacks[entry].causes) {
    const Cause& cause = result.causes[index];
    if (cause.kind != CauseKind::Recursion) withCause.insert(cause.function);
    for (size_t link = 0; link < cause.cycle.size(); ++link) {
      EXPECT_TRUE(calls(program, cause.cycle[link], cause.cycle[(link + 1) % cause.cycle.size()]));
    }
  }
  EXPECT_EQ(withCause, BruteForce(program, entry, 1).withCause);
  EXPECT_EQ(result.stacks[entry].bounded, result.stacks[entry].causes.empty());
}

TEST(SolveProperty, EqualsTheDeepestAcyclicChainOrStaysBelowIt) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    SCOPED_TRACE(seed);
    const Program program = RandomPrograms(seed).make(false, false);
    const Result result = solve(program);
    for (FunctionId id = 0; id < program.functions.size(); ++id) {
      const StackResult& stack = result.stacks[id];
      const Bytes acyclic = BruteForce(program, id, 1).deepest;
      ASSERT_LE(stack.known, acyclic);
      if (stack.bounded) {
        ASSERT_EQ(stack.known, BruteForce(program, id, 2).deepest);
      }
      const std::vector<FunctionId> chain = functionsOf(stack.chain);
      ASSERT_EQ(sumOf(stack.chain), stack.known);
      ASSERT_EQ(std::set(chain.begin(), chain.end()).size(), chain.size());
      for (size_t step = 1; step < chain.size(); ++step) {
        ASSERT_TRUE(calls(program, chain[step - 1], chain[step]));
      }
      expectRealCauses(program, result, id);
    }
  }
}

TEST(SolveProperty, IsNeverLowWithRulesAndExactWithImpossibleChainsAlone) {
  for (unsigned seed = 0; seed < 4500; ++seed) {
    SCOPED_TRACE(seed);
    const bool stated = seed % 3 != 0;
    const Program program = RandomPrograms(seed).make(stated, seed % 3 != 1);
    const Result result = solve(program);
    for (FunctionId id = 0; id < program.functions.size(); ++id) {
      const StackResult& stack = result.stacks[id];
      ASSERT_EQ(sumOf(stack.chain), stack.known);
      ASSERT_EQ(stack.chain.front().function, id);
      ASSERT_LT(stack.chain.size(), 50);
      if (!stack.bounded) continue;
      const BruteForce truth(program, id, stated ? 2 : 4);
      ASSERT_TRUE(truth.withCause.empty());
      ASSERT_GE(stack.known, truth.deepest);
      ASSERT_TRUE(stated || stack.known == truth.deepest);
    }
  }
}

TEST(SolveProperty, AddingACallOrGrowingAFrameNeverLowersABound) {
  for (unsigned seed = 0; seed < 20000; ++seed) {
    RandomPrograms random(seed);
    // Both kinds of rule at once can count a stated function too often, which a new call may undo.
    Program program = random.make(seed % 4 != 0, seed % 4 == 0);
    const Result before = solve(program);
    if (seed % 3 == 0) {
      Function& function = program.functions[random.below(program.functions.size())];
      function.frame += 24;
      for (CallSite& call : function.calls) call.depth += call.tail ? 0 : 24;
    } else {
      random.addCall(program);
    }
    const Result after = solve(program);
    for (size_t id = 0; id < program.functions.size(); ++id) {
      if (!after.functions[id].bounded) continue;
      ASSERT_TRUE(before.functions[id].bounded) << seed;
      ASSERT_GE(after.functions[id].known, before.functions[id].known) << seed;
    }
  }
}

TEST(SolveProperty, StatingTheDepthsAskedForLeavesNoRecursion) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    Program program = RandomPrograms(seed).make(seed % 2 == 0, seed % 3 == 0);
    for (Function& function : program.functions) function.causes.clear();
    for (const Cause& cause : solve(program).causes) {
      program.functions[cause.function].recursionDepth = 2;
    }
    ASSERT_EQ(solve(program).verdict, Verdict::NoLimit) << seed;
  }
}

TEST(SolveProperty, IsExactOnASimpleCycleHoweverManyDepthsAreStated) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    RandomPrograms random(seed);
    const FunctionId size = 1 + random.below(5);
    Program program;
    for (FunctionId id = 0; id < size; ++id) {
      program.functions.push_back(
          {.frame = 50 + random.below(300),
           .calls = {{.depth = random.below(50), .target = (id + 1) % size}},
           .recursionDepth = random.below(4) + (id == 0 ? 1 : 0)});
      program.stacks.push_back({.entry = id});
    }
    const Result result = solve(program);
    for (FunctionId id = 0; id < size; ++id) {
      ASSERT_EQ(result.stacks[id].known, BruteForce(program, id, 10).deepest) << seed;
      ASSERT_THAT(functionsOf(result.stacks[id].chain),
                  testing::Not(testing::Contains(kNoFunction)));
    }
  }
}

TEST(Solve, AsksForTheFunctionThatBreaksEveryCycle) {
  Program program =
      programOf({8, 16, 32, 64, 100}, {{0, 1}, {1, 2}, {2, 1}, {2, 3}, {3, 2}, {3, 4}});
  const Result open = solve(program);
  ASSERT_EQ(open.causes.size(), 1);
  EXPECT_THAT(open.causes[0].cycle, ElementsAre(2, 1));
  EXPECT_EQ(open.causes[0].bytesPerLevel, 48);
  EXPECT_EQ(open.stacks[0].known, 8 + 16 + 32 + 64 + 100);

  program.functions[2].recursionDepth = 5;
  EXPECT_EQ(solve(program).stacks[0].known, 8 + 16 + 5 * (32 + 64) + 100);
}

TEST(Solve, BoundsALongCycleExactly) {
  constexpr FunctionId kSize = 100'000;
  std::vector<Call> calls;
  for (FunctionId id = 0; id < kSize; ++id) calls.push_back({id, (id + 1) % kSize});
  Program program = programOf(std::vector<Bytes>(kSize, 16), calls);
  EXPECT_EQ(solve(program).causes.at(0).cycle.size(), kSize);
  program.functions[10].recursionDepth = 3;
  EXPECT_EQ(solve(program).stacks[0].known, (10 + 3 * kSize) * 16);
}

TEST(Solve, SaturatesInsteadOfWrapping) {
  Program program = programOf({1LL << 40}, {{0, 0}});
  program.functions[0].recursionDepth = 1LL << 40;
  program.stacks[0].limit = 1024;
  EXPECT_EQ(solve(program).stacks[0].known, kMostBytes);
  EXPECT_EQ(solve(program).verdict, Verdict::Over);
}

TEST(Solve, CountsTheDeepestAdditionsOfEachLayer) {
  Program program = programOf({100, 10, 30, 20}, {});
  program.stacks[0].limit = 282;
  program.stacks[0].layers = {{{{1, 32, "frame"}, {2, 32, "frame"}, {3, 32, "frame"}}, 2},
                              {{{kNoFunction, 68, "context"}}}};
  const StackResult stack = solve(program).stacks[0];
  EXPECT_EQ(stack.known, 100 + 62 + 52 + 68);
  EXPECT_EQ(stack.verdict, Verdict::Fits);
  EXPECT_THAT(functionsOf(stack.chain),
              ElementsAre(0, kNoFunction, 2, kNoFunction, 3, kNoFunction));

  program.functions[1].calls.emplace_back();
  EXPECT_EQ(solve(program).verdict, Verdict::Unproven);
  EXPECT_EQ(solve(program).causes.at(0).kind, CauseKind::Indirect);
}

TEST(Solve, GivesTheReturningChainBesideOneThatAborts) {
  Program program = programOf({0, 8, 16, 500, 24}, {{0, 1}, {1, 2}, {2, 3}, {2, 4}});
  for (const FunctionId endless : {0, 1, 3}) program.functions[endless].returns = false;
  const StackResult stack = solve(program).stacks[0];
  EXPECT_THAT(functionsOf(stack.chain), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(functionsOf(stack.returningChain), ElementsAre(0, 1, 2, 4));
}

TEST(Solve, KeepsTheResultLinearWhenEveryStackReachesEverything) {
  constexpr FunctionId kSize = 40'000;
  std::vector<Call> calls;
  for (FunctionId id = 1; id < kSize; ++id) calls.push_back({id - 1, id});
  Program program = programOf(std::vector<Bytes>(kSize, 16), calls);
  for (FunctionId id = 1; id < kSize; ++id) {
    program.functions[id].causes.push_back({CauseKind::Dynamic, id});
    program.stacks.push_back({.entry = id});
  }
  const Result result = solve(program);
  EXPECT_EQ(result.causes.size(), kSize - 1);
  EXPECT_EQ(result.stacks[0].causes.size(), kSize - 1);
  size_t size = 0;
  for (const StackResult& stack : result.stacks) {
    ASSERT_FALSE(stack.causes.empty());
    ASSERT_EQ(sumOf(stack.chain), stack.known);
    size += stack.causes.size() + stack.chain.size();
  }
  EXPECT_LT(size, 100 * kSize);
}

}  // namespace
}  // namespace stackcheck
