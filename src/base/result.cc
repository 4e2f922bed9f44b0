#include "base/result.h"

#include <array>

namespace sandlot {

std::string_view NameOf(ErrorKind kind) {
  constexpr std::array kNames{"internal",
                              "invalid_request",
                              "unauthorized",
                              "not_found",
                              "method_not_allowed",
                              "too_large",
                              "unsupported",
                              "busy",
                              "unavailable",
                              "forbidden",
                              "conflict",
                              "storage_full",
                              "workspaces_unavailable",
                              "workspaces_disabled",
                              "workspace_failed",
                              "workspace_full",
                              "archive_damaged"};
  return kNames.at(std::to_underlying(kind));
}

}  // namespace sandlot
