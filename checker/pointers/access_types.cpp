#include "checker/pointers/access_types.h"

#include <llvm/ADT/iterator_range.h>

#include <set>

namespace stackcheck {
namespace {

constexpr int kMostDepth = 8;

// Gathers answers, which must be the same function pointer type if there are several.
class Agreement {
 public:
  explicit Agreement(const DebugTypes& types) : types_(types) {}
  void add(TypeId type) {
    if (type == kNoType) return;
    if (type_ != kNoType && types_.signatures(type) != types_.signatures(type_)) agreed_ = false;
    if (type_ == kNoType || types_.pointee(type_) == kNoType) type_ = type;
  }
  TypeId type() const { return agreed_ ? type_ : kNoType; }

 private:
  const DebugTypes& types_;
  TypeId type_ = kNoType;
  bool agreed_ = true;
};

bool holdsAt(const VariableLocation& variable, Address at) {
  return variable.begin <= at && at < variable.end;
}

}  // namespace

std::span<const VariableLocation> AccessTypes::variablesOf(FunctionId function) const {
  return types_.variables(program_.functions[function].address);
}

TypeId AccessTypes::ofGlobal(Address address) const {
  const DebugTypes::Global global = types_.globalAt(address);
  return global.type == kNoType
             ? kNoType
             : types_.scalarAt(global.type, static_cast<Bytes>(address - global.address));
}

TypeId AccessTypes::of(const Access& access, int depth) {
  // A variable that is a copy of a `void *` field may be said to live there.
  for (const VariableLocation& variable : variablesOf(access.function)) {
    if (variable.kind == VariableLocation::AtRegister &&
        variable.dwarfRegister == access.baseRegister && variable.offset == access.offset &&
        holdsAt(variable, access.at) && !access.base.isStack() && variable.type != kNoType &&
        types_.pointee(variable.type) != kNoType && depth != 0) {
      return variable.type;
    }
  }
  const TypeId named = access.base.isStackSlot() || access.base.isConstant()
                           ? kNoType
                           : throughRegister(access, access.baseRegister, access.at, access.offset);
  return named != kNoType ? named : throughValue(access, access.base, access.offset, depth);
}

std::optional<AccessTypes::Slot> AccessTypes::slotOf(const Access& access) {
  const Trace& trace = bodies_[access.function].trace;
  int64_t offset = access.offset;
  const Value* base = &access.base;
  for (int depth = 0; depth < kMostDepth && !base->isConstant() && !base->isStack(); ++depth) {
    const Definition* made = trace.definitionOf(*base);
    if (made != nullptr && made->kind == Definition::Load && !made->a.isStack() &&
        !made->threadLocal) {
      return Slot{offset, of({access.function, made->at, made->reg, made->a, made->offset})};
    }
    if (made == nullptr && base->id < kFirstTemporary) return Slot{offset};
    if (made == nullptr || made->kind != Definition::Operation || made->op != OpKind::Add ||
        !made->b.isConstant())
      break;
    offset = made->b.lowPlus(offset);
    base = &made->a;
  }
  return std::nullopt;
}

TypeId AccessTypes::inFrame(const Access& access, int64_t offset) {
  Agreement answers(types_);
  for (const VariableLocation& variable : variablesOf(access.function)) {
    if (!holdsAt(variable, access.at) || variable.type == kNoType) continue;
    const std::optional<int64_t> start =
        frameOffsetOf(code_.abi(), bodies_[access.function].trace, variable);
    if (start && offset >= *start && offset < *start + variable.size)
      answers.add(types_.scalarAt(variable.type, offset - *start));
  }
  return answers.type();
}

TypeId AccessTypes::throughRegister(const Access& access, Register name, Address at,
                                    int64_t offset) {
  Agreement answers(types_);
  for (const VariableLocation& variable : variablesOf(access.function)) {
    if (variable.kind != VariableLocation::InRegister || variable.dwarfRegister != name ||
        !holdsAt(variable, at))
      continue;
    answers.add(fieldOf(variable.type, offset));
  }
  return answers.type();
}

// A value has the type of any variable that it is seen in: in a register at a call, or stored in
// the frame.
const std::multimap<ValueId, TypeId>& AccessTypes::pointersOf(FunctionId function) {
  const auto [entry, added] = pointers_.try_emplace(function);
  if (!added) return entry->second;
  const Trace& trace = bodies_[function].trace;
  std::set<std::pair<ValueId, TypeId>> seen;
  std::multimap<Address, const Snapshot*> states;
  for (const Snapshot& state : trace.callStates) {
    if (trace.live(state)) states.emplace(state.at, &state);
  }
  std::multimap<int64_t, ValueId> stored;
  for (const StoreEvent& store : trace.stores) {
    if (store.base.isStackSlot()) stored.emplace(store.base.lowPlus(store.offset), store.value.id);
  }
  for (const VariableLocation& variable : variablesOf(function)) {
    if (variable.type == kNoType || types_.pointee(variable.type) == kNoType) continue;
    if (const std::optional<int64_t> offset = frameOffsetOf(code_.abi(), trace, variable)) {
      for (const auto& [place, value] : llvm::make_range(stored.equal_range(*offset)))
        seen.emplace(value, variable.type);
    } else if (variable.kind == VariableLocation::InRegister &&
               variable.dwarfRegister < code_.abi().registerCount) {
      for (auto state = states.lower_bound(variable.begin);
           state != states.end() && state->first < variable.end; ++state) {
        seen.emplace(state->second->registers[variable.dwarfRegister].id, variable.type);
      }
    }
  }
  entry->second.insert(seen.begin(), seen.end());
  return entry->second;
}

TypeId AccessTypes::throughVariable(const Access& access, const Value& base, int64_t offset) {
  Agreement answers(types_);
  for (const auto& [value, type] :
       llvm::make_range(pointersOf(access.function).equal_range(base.id)))
    answers.add(fieldOf(type, offset));
  return base.id == kNoId ? kNoType : answers.type();
}

TypeId AccessTypes::fieldOf(TypeId pointer, int64_t offset) const {
  const TypeId target = pointer == kNoType ? kNoType : types_.pointee(pointer);
  return target == kNoType ? kNoType : types_.scalarAt(target, offset);
}

TypeId AccessTypes::throughValue(const Access& access, const Value& base, int64_t offset,
                                 int depth) {
  if (base.isConstant()) return ofGlobal(code_.addressOf(base.lowPlus(offset)));
  if (base.isStackSlot()) return inFrame(access, base.lowPlus(offset));
  const TypeId type = throughDefinition(access, base, offset, depth);
  return type != kNoType ? type : throughVariable(access, base, offset);
}

TypeId AccessTypes::throughDefinition(const Access& access, const Value& base, int64_t offset,
                                      int depth) {
  const Trace& trace = bodies_[access.function].trace;
  if (base.id < kFirstTemporary)
    return throughRegister(access, static_cast<Register>(base.id),
                           program_.functions[access.function].address, offset);
  const Definition* definition = depth < kMostDepth ? trace.definitionOf(base) : nullptr;
  if (definition == nullptr) return kNoType;
  if (definition->kind == Definition::Load && !definition->threadLocal) {
    const TypeId type = fieldOf(
        of({access.function, definition->at, definition->reg, definition->a, definition->offset},
           depth + 1),
        offset);
    return type != kNoType || !definition->remembers
               ? type
               : throughValue(access, definition->b, offset, depth + 1);
  }
  if (definition->kind == Definition::CallResult && definition->reg == code_.abi().results[0]) {
    const std::optional<Address> callee = trace.calls[definition->link].callee;
    return callee ? fieldOf(types_.returnType(code_.withoutMode(*callee)), offset) : kNoType;
  }
  if (definition->kind == Definition::Merge) {
    Agreement answers(types_);
    for (const auto& [start, step] : inductionOf(trace, base.id).starts) {
      answers.add(
          throughValue(access, start, offset + step.offset, std::max(depth + 1, kMostDepth - 2)));
    }
    return answers.type();
  }
  if (definition->kind != Definition::Operation || definition->op != OpKind::Add) return kNoType;
  // Every element of an array has the type of the first.
  for (const auto& [pointer, index] :
       {std::pair(definition->a, definition->b), std::pair(definition->b, definition->a)}) {
    if (pointer.isConstant() && code_.image().sectionAt(code_.addressOf(pointer.low)) == nullptr)
      continue;
    if (isIndex(trace, pointer) || !(index.isConstant() || isIndex(trace, index))) continue;
    const Step step = index.isConstant() ? Step{index.low} : stepOf(trace, index);
    if (step.stride % code_.abi().wordSize == 0)
      return throughValue(access, pointer, offset + step.offset, depth + 1);
  }
  return kNoType;
}

}  // namespace stackcheck
