#include "api/provider/wide_calls.h"

#include <fmt/core.h>

#include <climits>

#include "base/text.h"
#include "base/wall_time.h"
#include "workspace/calls.h"

namespace sandlot {

Result<JsonWriter> BeginWideCall(
    std::string_view name, Paths how,
    std::initializer_list<std::pair<std::string_view, std::string>> paths) {
  JsonWriter json;
  json.BeginObject().Member("call", name).Member("anywhere", true);
  json.Member("expands", how == Paths::kExpanded);
  for (const auto& [member, path] : paths) {
    if (path.empty() || path.size() >= PATH_MAX || path.contains('\0') || !IsUtf8(path))
      return Invalid(fmt::format("a path is 1 to {} bytes of UTF-8, with no NUL", PATH_MAX - 1));
    json.Member(member, path);
  }
  return json;
}

JsonWriter BeginCommandCall(const std::string& script, Seconds timeout,
                            std::uint64_t output_bytes) {
  JsonWriter json;
  json.BeginObject().Member("call", "exec").Member("id", NewId("cmd_")).Member("command", script);
  json.Member("timeout_seconds", timeout.count()).Member("output_bytes", output_bytes);
  return json;
}

Result<Json> EndCall(JsonWriter& call) { return CheckCallSize(call.EndObject().TakeJson()); }

std::string ShellWords(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words)
    line.append(line.empty() ? "" : " ").append(ShellQuoted(word));
  return line;
}

}  // namespace sandlot
