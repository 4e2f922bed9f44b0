#include "base/result.h"

#include <algorithm>
#include <array>

namespace sandlot {
namespace {

constexpr auto kKindNames = std::to_array<std::string_view>(
    {"internal", "invalid_request", "unauthorized", "not_found", "method_not_allowed", "too_large",
     "unsupported", "busy", "unavailable", "forbidden", "conflict", "storage_full",
     "workspaces_unavailable", "workspaces_disabled", "workspace_failed", "workspace_full",
     "archive_damaged"});

}  // namespace

std::string_view NameOf(ErrorKind kind) { return kKindNames.at(std::to_underlying(kind)); }

ErrorKind FindErrorKind(std::string_view name) {
  const auto* found = std::ranges::find(kKindNames, name);
  return found == kKindNames.end() ? ErrorKind::kInternal
                                   : static_cast<ErrorKind>(found - kKindNames.begin());
}

}  // namespace sandlot
