#include "egress/rules.h"

#include <fmt/core.h>

#include <set>

#include "base/json_writer.h"
#include "base/text.h"
#include "egress/policy.h"

namespace sandlot {
namespace {

Result<bool> ParseAction(const Json& action, std::string_view name) {
  const std::string word = AsciiLower(action.String());
  if (word == "allow" || word == "deny") return word == "allow";
  return Invalid(fmt::format(R"({} must be "allow" or "deny")", name));
}

std::string PlainTarget(std::string_view target) {
  target = Trim(target);
  while (target.ends_with('.')) target.remove_suffix(1);
  return AsciiLower(target);
}

}  // namespace

auto EgressRules::Rule::Parse(const Json& rule) -> Result<Rule> {
  const std::string target = PlainTarget(rule["target"].String());
  if (const Result<HostList> valid = HostList::Parse({target}, "target"); !valid)
    return Invalid(valid.error().message);
  return Rule{.allows = TRY(ParseAction(rule["action"], "action")),
              .target = target,
              .range = AddressRange::Parse(target)};
}

bool EgressRules::Rule::Matches(std::string_view host,
                                const std::optional<Address>& address) const {
  if (range) return address && (range->Contains(*address) || range->Contains(address->Unwrapped()));
  return target.starts_with('*') ? host.ends_with(std::string_view(target).substr(1))
                                 : host == target;
}

Result<EgressRules> EgressRules::Parse(const Json& policy) {
  if (!policy.is(Json::Kind::kObject)) return Invalid("a network policy must be an object");
  EgressRules rules;
  const Json otherwise = policy["defaultAction"];
  rules.allows_by_default_ =
      !otherwise.is(Json::Kind::kNull) && TRY(ParseAction(otherwise, "defaultAction"));
  if (!policy["egress"].is(Json::Kind::kNull)) TRY(rules.Prepend(policy["egress"]));
  return rules;
}

Result<> EgressRules::Prepend(const Json& newer) {
  if (!newer.is(Json::Kind::kArray)) return Invalid("the rules must be an array");
  std::vector<Rule> merged;
  std::set<std::string> targets;
  const auto add = [&](const Rule& rule) -> Result<> {
    if (targets.insert(rule.target).second) merged.push_back(rule);
    if (merged.size() <= kMostRules) return {};
    return Invalid(fmt::format("a network policy may have {} rules", kMostRules));
  };
  for (auto items = newer.Items(); auto item = items.Next();)
    TRY(add(TRY(Rule::Parse(item->value))));
  for (const Rule& rule : rules_) TRY(add(rule));
  rules_ = std::move(merged);
  return {};
}

void EgressRules::Remove(std::string_view target) {
  std::erase_if(rules_,
                [plain = PlainTarget(target)](const Rule& rule) { return rule.target == plain; });
}

std::optional<std::string> EgressRules::Judge(const std::string& host,
                                              const std::optional<Address>& address) const {
  const std::optional<Address> known = address ? address : Address::Parse(host);
  const auto first =
      std::ranges::find_if(rules_, [&](const Rule& rule) { return rule.Matches(host, known); });
  if (first != rules_.end() ? first->allows : allows_by_default_) return std::nullopt;
  return fmt::format("the sandbox's network policy denies {}", host);
}

Json EgressRules::ToJson() const {
  const auto word = [](bool allows) { return allows ? "allow" : "deny"; };
  JsonWriter json;
  json.BeginObject().Member("defaultAction", word(allows_by_default_)).Key("egress").BeginArray();
  for (const Rule& rule : rules_)
    json.BeginObject()
        .Member("action", word(rule.allows))
        .Member("target", rule.target)
        .EndObject();
  return json.EndArray().EndObject().TakeJson();
}

}  // namespace sandlot
