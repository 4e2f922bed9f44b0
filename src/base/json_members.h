// Reads a request's object, whose members must all have known names. A member that is null counts
// as left out. Errors say where in the request the fault is.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace sandlot {

class JsonMembers {
 public:
  // `where` is the object's path, or empty for the request itself.
  static Result<JsonMembers> Of(const Json& object, const std::string& where,
                                const std::vector<std::string_view>& known);

  // The only one that tells null from absence.
  std::optional<Json> Find(const std::string& name) const;

  Result<Json> Optional(const std::string& name, Json::Kind kind) const;
  Result<std::optional<double>> OptionalNumber(const std::string& name) const;
  Result<bool> Flag(const std::string& name) const;
  Result<std::string> RequiredString(const std::string& name) const;
  Result<std::string> OptionalString(const std::string& name) const;  // Empty if left out.

  std::string PathOf(std::string_view name) const { return prefix_ + std::string(name); }

 private:
  std::string prefix_;
  std::map<std::string, Json> values_;
};

}  // namespace sandlot
