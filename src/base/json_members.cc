#include "base/json_members.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"

namespace sandlot {

using Kind = Json::Kind;

Result<JsonMembers> JsonMembers::Of(const Json& object, const std::string& where,
                                    const std::vector<std::string_view>& known) {
  const std::string_view subject = where.empty() ? "the request" : std::string_view(where);
  if (!object.is(Kind::kObject)) {
    return Invalid(fmt::format("{} must be an object, not {}", subject, Describe(object.kind())));
  }
  JsonMembers members;
  for (auto items = object.Items(); auto item = items.Next();) {
    if (std::ranges::find(known, item->name) == known.end()) {
      return Invalid(fmt::format("{} has an unknown member {}; it takes {}", subject,
                                 Quoted(item->name), fmt::join(known, ", ")));
    }
    members.values_[item->name] = std::move(item->value);
  }
  members.prefix_ = where.empty() ? "" : where + ".";
  return members;
}

std::optional<Json> JsonMembers::Find(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

Result<Json> JsonMembers::Optional(const std::string& name, Kind kind) const {
  Json value = Find(name).value_or(Json());
  if (value.is(kind) || value.is(Kind::kNull)) return value;
  return Invalid(
      fmt::format("{} must be {}, not {}", PathOf(name), Describe(kind), Describe(value.kind())));
}

Result<std::optional<double>> JsonMembers::OptionalNumber(const std::string& name) const {
  const Json value = TRY(Optional(name, Kind::kNumber));
  if (value.is(Kind::kNull)) return std::optional<double>();
  const std::optional<double> number = ParseNumber<double>(value.text());
  if (!number) return Invalid(PathOf(name) + " is out of range");
  return number;
}

Result<bool> JsonMembers::Flag(const std::string& name) const {
  return TRY(Optional(name, Kind::kBoolean)).text() == "true";
}

Result<std::string> JsonMembers::RequiredString(const std::string& name) const {
  const Json value = TRY(Optional(name, Kind::kString));
  if (value.is(Kind::kNull)) return Invalid(PathOf(name) + " is missing");
  return value.String();
}

Result<std::string> JsonMembers::OptionalString(const std::string& name) const {
  return TRY(Optional(name, Kind::kString)).String();
}

}  // namespace sandlot
