// What the doors for other providers' workspaces read alike. Unlike ours, their APIs ignore members
// and parameters that they do not know.
#pragma once

#include "base/json.h"
#include "base/units.h"
#include "http/message.h"

namespace sandlot {

// An empty body is an empty object, if that is the kind.
Result<Json> TakeBody(HttpRequest& request, Json::Kind kind = Json::Kind::kObject);

// Each gives null, or nothing, for a member that is left out.
Result<Json> MemberOf(const Json& object, std::string_view name, Json::Kind kind);
Result<std::string> TextOf(const Json& object, std::string_view name);  // With no NUL.
Result<std::optional<std::uint64_t>> CountOf(const Json& object, std::string_view name,
                                             std::uint64_t most);
Result<std::vector<std::string>> WordsOf(const Json& object, std::string_view name);

// A quantity as Kubernetes writes it, such as "500m" or "2Gi".
Result<std::optional<double>> QuantityOf(const Json& object, std::string_view name);
Result<MiB> SizeOf(const Json& object, std::string_view name);  // 0 if it is left out.

std::vector<std::string> QueryValues(const HttpRequest& request, std::string_view name);
std::string QueryValue(const HttpRequest& request, std::string_view name);
Result<std::uint64_t> QueryCount(const HttpRequest& request, std::string_view name,
                                 std::uint64_t usual);

}  // namespace sandlot
