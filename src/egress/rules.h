// One sandbox's own rules. They can only narrow what the operator's policy allows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "egress/address.h"

namespace sandlot {

class EgressRules {
 public:
  static constexpr std::size_t kMostRules = 1000;

  // From {"defaultAction", "egress": [{"action", "target"}]}. An action is "allow" or "deny", which
  // is the default. A target is a domain, *.DOMAIN for all that is below it, an address or a range.
  static Result<EgressRules> Parse(const Json& policy);

  // The first rule that matches decides. Before a lookup there is no address, so a name that only
  // a range would allow is refused, and no query carries data out.
  std::optional<std::string> Judge(const std::string& host,
                                   const std::optional<Address>& address = {}) const;

  // `newer` comes first, and takes the place of rules with the same targets.
  Result<> Prepend(const Json& newer);
  void Remove(std::string_view target);

  Json ToJson() const;

  bool allows_by_default() const { return allows_by_default_; }
  bool has_rules() const { return !rules_.empty(); }

 private:
  struct Rule {
    static Result<Rule> Parse(const Json& rule);
    bool Matches(std::string_view host, const std::optional<Address>& address) const;

    bool allows = false;
    std::string target;  // In lower case.
    std::optional<AddressRange> range;
  };

  bool allows_by_default_ = true;
  std::vector<Rule> rules_;
};

}  // namespace sandlot
