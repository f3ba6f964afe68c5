#include "checker/policy/indirect_rules.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <map>
#include <set>

#include "checker/support/names.h"

namespace stackcheck {
namespace {

class IndirectRules : RuleReader {
 public:
  IndirectRules(const RuleReader& reader, const LineMap& lines)
      : RuleReader(reader), lines_(lines) {}

  void applyAll(const std::vector<IndirectRule>& rules) {
    for (const IndirectRule& rule : rules) apply(rule);
    setTargets();
  }

 private:
  // A function and an index into its calls.
  using Site = std::pair<FunctionId, size_t>;

  // By address. Code that several functions share has a site in each.
  const std::multimap<Address, Site>& indirectSites() {
    if (!indirectSites_) {
      indirectSites_.emplace();
      for (FunctionId id = 0; id < program_.functions.size(); ++id) {
        for (const Site& site : sitesIn({id})) indirectSites_->emplace(callAt(site).address, site);
      }
    }
    return *indirectSites_;
  }

  CallSite& callAt(Site site) { return program_.functions[site.first].calls[site.second]; }

  std::vector<Site> sitesIn(const Functions& functions) const {
    std::vector<Site> sites;
    for (const FunctionId id : functions) {
      for (const auto& [index, call] : llvm::enumerate(program_.functions[id].calls)) {
        if (call.indirect()) sites.emplace_back(id, index);
      }
    }
    return sites;
  }

  std::vector<Site> sitesInlinedFrom(const std::string& name) {
    if (!inlinedSites_) {
      inlinedSites_.emplace();
      for (const auto& [address, site] : indirectSites()) {
        const std::vector<SourceLocation> frames = lines_.inlinedAt(address);
        if (frames.size() > 1) (*inlinedSites_)[qualifiedName(frames[0].function)].push_back(site);
      }
    }
    return (*inlinedSites_)[name];
  }

  std::vector<Site> sitesAt(const Rule& rule, const Term& at) {
    std::vector<AddressRange> ranges;
    const auto [file, digits] = llvm::StringRef(at.text).rsplit(':');
    if (const auto address = parseAddress(at.text)) {
      ranges = {{*address, *address + 1}};
    } else if (uint32_t line = 0; !digits.getAsInteger(10, line)) {
      ranges = lines_.rangesOf(file, line);
    } else {
      fail(rule, at, "at must be \"file:line\" or an address");
    }
    std::vector<Site> sites;
    std::set<std::string> files;
    for (const AddressRange& range : ranges) {
      for (auto site = indirectSites().lower_bound(range.begin);
           site != indirectSites().end() && site->first < range.end; ++site) {
        sites.push_back(site->second);
        files.insert(lines_.locate(site->first).file);
      }
    }
    if (files.size() > 1) fail(rule, at, "\"" + at.text + "\" is ambiguous; give more of the path");
    return sites;
  }

  std::vector<Site> sitesOf(const IndirectRule& rule) {
    if (!rule.in) return sitesAt(rule, *rule.at);
    if (rule.origin != Rule::Library && !rule.at && lookUp(rule, *rule.in).functions.empty()) {
      if (auto sites = sitesInlinedFrom(rule.in->text); !sites.empty()) return sites;
    }
    const Functions callers = find(rule, *rule.in);
    if (!rule.at) return sitesIn(callers);
    std::vector<Site> sites = sitesAt(rule, *rule.at);
    std::erase_if(sites, [&](Site site) { return !llvm::binary_search(callers, site.first); });
    return sites;
  }

  void apply(const IndirectRule& rule) {
    const Term& where = rule.at ? *rule.at : *rule.in;
    const std::string place = (rule.at ? "at " : "in ") + where.text;
    const std::vector<Site> sites = sitesOf(rule);
    if (sites.empty()) return reportNoMatch(rule, where, "there is no indirect call " + place);
    if (!rule.targets) return;
    const Functions targets = find(rule, *rule.targets);
    for (const Site& site : sites) targetLists_[site].push_back(lists_.size());
    lists_.push_back(targets);
    assume(rule, "indirect calls " + place + " reach " +
                     (rule.targets->empty() ? "nothing" : "only " + join(*rule.targets, ", ")));
  }

  // Sites that the same rules name share one set.
  void setTargets() {
    std::map<std::vector<size_t>, TargetSetId> sets;
    std::map<FunctionId, std::set<Address>> settled;
    for (const auto& [site, lists] : targetLists_) {
      const auto [set, added] = sets.emplace(lists, program_.targetSets.size());
      if (added) {
        std::set<FunctionId> all;
        for (const size_t list : lists) all.insert(lists_[list].begin(), lists_[list].end());
        program_.targetSets.push_back({{all.begin(), all.end()}, Method::Policy});
      }
      callAt(site).targets = set->second;
      settled[site.first].insert(callAt(site).address);
    }
    for (const auto& entry : settled) {
      std::erase_if(program_.functions[entry.first].causes, [&](const Cause& cause) {
        return cause.kind == CauseKind::Indirect && entry.second.contains(cause.address);
      });
    }
  }

  const LineMap& lines_;
  std::optional<std::multimap<Address, Site>> indirectSites_;
  std::optional<std::map<std::string, std::vector<Site>>> inlinedSites_;
  // Each site's indexes into `lists_`.
  std::map<Site, std::vector<size_t>> targetLists_;
  std::vector<Functions> lists_;
};

}  // namespace

void applyIndirectRules(const std::vector<IndirectRule>& rules, const RuleReader& reader,
                        const LineMap& lines) {
  IndirectRules(reader, lines).applyAll(rules);
}

}  // namespace stackcheck
