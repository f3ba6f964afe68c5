// The declared type of the place that a load or store reaches, from debug info.
#pragma once

#include <map>

#include "checker/pointers/body.h"

namespace stackcheck {

class AccessTypes {
 public:
  AccessTypes(const CodeMap& code, const Program& program, const std::vector<Body>& bodies,
              const DebugTypes& types)
      : code_(code), program_(program), bodies_(bodies), types_(types) {}

  // kNoType where that isn't known, or where two variables disagree.
  TypeId of(const Access& access, int depth = 0);
  // For a load at a fixed distance from a pointer: that distance, and the place that the pointer
  // was loaded from.
  struct Slot {
    int64_t offset = 0;
    TypeId table = kNoType;
  };
  std::optional<Slot> slotOf(const Access& access);
  TypeId ofGlobal(Address address) const;

 private:
  std::span<const VariableLocation> variablesOf(FunctionId function) const;
  TypeId fieldOf(TypeId pointer, int64_t offset) const;
  const std::multimap<ValueId, TypeId>& pointersOf(FunctionId function);
  TypeId throughVariable(const Access& access, const Value& base, int64_t offset);
  TypeId throughDefinition(const Access& access, const Value& base, int64_t offset, int depth);
  TypeId inFrame(const Access& access, int64_t offset);
  TypeId throughRegister(const Access& access, Register name, Address at, int64_t offset);
  TypeId throughValue(const Access& access, const Value& base, int64_t offset, int depth);

  const CodeMap& code_;
  const Program& program_;
  const std::vector<Body>& bodies_;
  const DebugTypes& types_;

  std::map<FunctionId, std::multimap<ValueId, TypeId>> pointers_;
};

}  // namespace stackcheck
