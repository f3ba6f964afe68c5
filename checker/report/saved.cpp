// LLVM's JSON values take kilobytes an object, and its parser recurses without a limit. So a first
// pass checks the nesting and cuts out the functions and stacks, which are parsed one at a time.
#include "checker/report/saved.h"

#include <llvm/Support/JSON.h>

#include <unordered_map>

#include "checker/report/formats.h"
#include "checker/support/error.h"
#include "checker/support/text.h"

namespace stackcheck {
namespace {

using llvm::StringRef;
using llvm::json::Object;
using llvm::json::Value;

constexpr int kDeepestNesting = 64;

// The report with each object that lies directly in one of its arrays replaced by its number.
struct Outline {
  std::string text;
  std::vector<StringRef> objects;
};

class Reader {
 public:
  explicit Reader(const std::string& path) : path_(path) {}

  SavedReport read(StringRef text) {
    cut(text);
    const Object report = parse(outline_.text);
    if (const int64_t schema = need(report.getInteger("schema"), "schema"); schema != kJsonSchema) {
      fail("its schema is " + std::to_string(schema) + ", not " + std::to_string(kJsonSchema));
    }
    saved_.program.name = path_;
    if (report.get("target_sets") != nullptr) {
      forEach(report, "target_sets", [&](const Object& set) { addSet(set); });
    }
    sharedSets_ = setAddresses_.size();
    forEach(report, "functions", [&](const Object& function) { addFunction(function); });
    for (const std::vector<Address>& addresses : setAddresses_) {
      TargetSet& set = saved_.program.targetSets.emplace_back();
      for (const Address address : addresses) set.functions.push_back(functionAt(address));
    }
    for (const DirectCall& call : directCalls_) {
      saved_.program.functions[call.caller].calls.push_back({.target = functionAt(call.target)});
    }
    forEach(report, "stacks", [&](const Object& stack) { addStack(stack); });
    if (report.get("causes") != nullptr) {
      forEach(report, "causes",
              [&](const Object& each) { saved_.result.causes.push_back(cause(each)); });
    }
    return std::move(saved_);
  }

 private:
  struct DirectCall {
    FunctionId caller;
    Address target;
  };

  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError(path_, "not a stackcheck report: " + cause);
  }

  template <class Maybe>
  auto need(const Maybe& value, const char* key) const -> decltype(*value) {
    if (!value) fail(std::string("\"") + key + "\" is missing or malformed");
    return *value;
  }

  void cut(StringRef text) {
    constexpr int kDepthInArray = 2;
    int depth = 0;
    bool inArray = false;
    size_t copied = 0;
    size_t start = 0;
    for (size_t at = 0; at < text.size(); ++at) {
      const char c = text[at];
      if (c == '"') {
        for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\';
      } else if (c == '{' || c == '[') {
        if (depth == 1) inArray = c == '[';
        if (depth == kDepthInArray) start = at;
        if (++depth > kDeepestNesting) fail("it is nested too deeply");
      } else if (c == '}' || c == ']') {
        if (--depth < 0) break;
        if (depth != kDepthInArray || !inArray) continue;
        outline_.text += text.slice(copied, start);
        outline_.text += " " + std::to_string(outline_.objects.size()) + " ";
        outline_.objects.push_back(text.slice(start, at + 1));
        copied = at + 1;
      }
    }
    if (depth != 0) fail(depth > 0 ? "it is cut short" : "its brackets don't match");
    outline_.text += text.substr(copied);
  }

  Object parse(StringRef text) const {
    auto value = llvm::json::parse(text);
    // The parser's position counts within the piece, so it would mislead.
    if (!value) fail(StringRef(llvm::toString(value.takeError())).split("]: ").second.str());
    if (value->getAsObject() == nullptr) fail("an object was expected");
    return std::move(*value->getAsObject());
  }

  template <class Visit>
  void forEach(const Object& report, const char* key, const Visit& visit) const {
    for (const Value& item : need(report.getArray(key), key)) {
      const uint64_t number = item.getAsUINT64().value_or(outline_.objects.size());
      visit(
          parse(need(number < outline_.objects.size() ? &outline_.objects[number] : nullptr, key)));
    }
  }

  template <class Visit>
  void forEachInner(const Object& holder, const char* key, const Visit& visit) const {
    for (const Value& item : need(holder.getArray(key), key)) visit(need(item.getAsObject(), key));
  }

  std::string text(const Object& object, const char* key) const {
    return need(object.getString(key), key).str();
  }

  std::optional<Bytes> bytes(const Object& object, const char* key) const {
    if (need(object.get(key), key).getAsNull()) return std::nullopt;
    // The least integer has no negative.
    return std::max(need(object.getInteger(key), key), -kMostBytes);
  }

  Address address(const Value& value) const {
    Address result = 0;
    if (value.getAsString().value_or("").getAsInteger(0, result)) fail("an address is malformed");
    return result;
  }

  FunctionId functionAt(Address start) const {
    const auto found = byAddress_.find(start);
    if (found == byAddress_.end()) fail("it has no function at " + hex(start));
    return found->second;
  }

  void addSet(const Object& holder) {
    std::vector<Address>& addresses = setAddresses_.emplace_back();
    for (const Value& target : need(holder.getArray("targets"), "targets")) {
      addresses.push_back(address(target));
    }
  }

  void addCall(FunctionId caller, const Object& call) {
    if (const auto set = call.getInteger("target_set")) {
      if (static_cast<uint64_t>(*set) >= sharedSets_) fail("a \"target_set\" doesn't exist");
      saved_.program.functions[caller].calls.push_back({.targets = static_cast<TargetSetId>(*set)});
      return;
    }
    for (const Value& target : need(call.getArray("targets"), "targets")) {
      directCalls_.push_back({caller, address(target)});
    }
  }

  void addFunction(const Object& object) {
    const auto id = static_cast<FunctionId>(saved_.program.functions.size());
    Function& function = saved_.program.functions.emplace_back();
    function.name = text(object, "name");
    function.file = object.getString("file").value_or("").str();
    function.address = address(need(object.get("address"), "address"));
    const std::optional<Bytes> frame = bytes(object, "frame");
    function.frame = frame.value_or(0);
    if (!frame) function.causes.emplace_back();
    byAddress_.emplace(function.address, id);
    byName_.emplace(function.name, id);
    forEachInner(object, "calls", [&](const Object& call) { addCall(id, call); });
  }

  Step step(const Object& object) const {
    Step step = {.bytes = need(bytes(object, "bytes"), "bytes"), .label = text(object, "function")};
    if (object.getString("address")) step.function = functionAt(address(*object.get("address")));
    return step;
  }

  Cause cause(const Object& object) const {
    Cause cause = {.message = text(object, "message")};
    const std::string kind = text(object, "kind");
    for (auto i = 0; i <= static_cast<int>(CauseKind::Task); ++i) {
      if (causeKindName(static_cast<CauseKind>(i)) == kind) cause.kind = static_cast<CauseKind>(i);
    }
    const auto found = byName_.find(object.getString("function").value_or("").str());
    if (found != byName_.end()) cause.function = found->second;
    return cause;
  }

  void addStack(const Object& object) {
    saved_.program.stacks.push_back(
        {.name = text(object, "name"), .limit = bytes(object, "limit")});
    StackResult& stack = saved_.result.stacks.emplace_back();
    stack.known = need(bytes(object, "known"), "known");
    stack.bounded = bytes(object, "bound").has_value();
    const std::string verdict = text(object, "verdict");
    for (const Verdict each : {Verdict::Fits, Verdict::NoLimit, Verdict::Over}) {
      if (verdictName(each) == verdict) stack.verdict = each;
    }
    forEachInner(object, "chain", [&](const Object& item) { stack.chain.push_back(step(item)); });
    forEachInner(object, "causes", [&](const Object& item) {
      stack.causes.push_back(static_cast<uint32_t>(saved_.result.causes.size()));
      saved_.result.causes.push_back(cause(item));
    });
  }

  const std::string& path_;
  Outline outline_;
  SavedReport saved_;
  std::unordered_map<Address, FunctionId> byAddress_;
  std::unordered_map<std::string, FunctionId> byName_;
  std::vector<std::vector<Address>> setAddresses_;
  size_t sharedSets_ = 0;
  std::vector<DirectCall> directCalls_;
};

}  // namespace

std::optional<SavedReport> parseSavedReport(std::string_view text, const std::string& path) {
  const StringRef json = withoutByteOrderMark(text);
  if (!json.ltrim().starts_with("{")) return std::nullopt;
  return Reader(path).read(json);
}

}  // namespace stackcheck
