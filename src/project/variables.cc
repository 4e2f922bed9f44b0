#include "project/variables.h"

#include <fmt/core.h>

#include "base/expiry_clock.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kLongestId = 200;
constexpr std::string_view kOfLiveExecution =
    " FROM variables v JOIN executions e ON e.project = v.project AND e.id = v.execution"
    " WHERE e.project = ? AND e.id = ? AND e.expires_at > ?";

// Letters of any script pass, since platforms name nodes in their users' languages.
Result<> CheckId(std::string_view id, std::string_view what, std::string_view punctuation) {
  std::string ascii(id);
  for (char& byte : ascii) byte = static_cast<unsigned char>(byte) < 0x80 ? byte : 'x';
  if (IsUtf8(id) && IsPlainName(ascii, punctuation, kLongestId)) return {};
  return Invalid(fmt::format("{} is {}; it must be 1 to {} bytes of letters, digits and {}", what,
                             Quoted(id), kLongestId, punctuation));
}

}  // namespace

Result<> CheckExecutionId(std::string_view id, std::string_view what) {
  return CheckId(id, what, "-_.:@");
}

Result<> CheckNodeId(std::string_view id, std::string_view what) {
  return CheckId(id, what, "-_:");
}

Result<> Variables::Renew(const ExecutionKey& execution) const {
  // Or this write would bring its old values back.
  TRY(Remove(execution, NowForExpiry(expiry_)));
  return database_.Execute(
      "INSERT INTO executions (project, id, expires_at) VALUES (?, ?, ?) ON CONFLICT (project, id) "
      "DO UPDATE SET expires_at = excluded.expires_at",
      {execution.project, execution.id, ExpiryAfter(Now(), expiry_)});
}

Result<> Variables::Put(const ExecutionKey& execution, const std::string& node,
                        const Json& fields) const {
  TRY(Renew(execution));
  return database_.Execute(
      "INSERT INTO variables VALUES (?, ?, ?, ?) ON CONFLICT (project, execution, node) DO UPDATE "
      "SET fields = excluded.fields",
      {execution.project, execution.id, node, fields.text()});
}

Result<std::optional<Json>> Variables::Get(const ExecutionKey& execution,
                                           const std::string& node) const {
  SqlRows rows =
      TRY(database_.Query(fmt::format("SELECT fields{} AND node = ?", kOfLiveExecution),
                          {execution.project, execution.id, NowForExpiry(expiry_), node}));
  if (rows.empty()) return std::optional<Json>();
  return std::optional(Json::FromTrustedText(std::move(rows[0].columns[0])));
}

// A state from the future is older than any: the clock has been set back since.
Result<> Variables::PutFlow(const ExecutionKey& execution, const FlowState& state) const {
  return database_.Execute(
      "UPDATE executions SET flow = ?, flow_seen_at = ? WHERE project = ? AND id = ? AND "
      "(flow_seen_at <= ? OR flow_seen_at > ?)",
      {state.nodes.text(), state.seen_at, execution.project, execution.id, state.seen_at, Now()});
}

Result<Variables::FlowState> Variables::GetFlow(const ExecutionKey& execution) const {
  const SqlRows rows =
      TRY(database_.Query("SELECT flow, flow_seen_at FROM executions WHERE project = ? AND id = ? "
                          "AND expires_at > ? AND flow != ''",
                          {execution.project, execution.id, NowForExpiry(expiry_)}));
  if (rows.empty())
    return Fail("there is no flow in the execution " + Quoted(execution.id), ErrorKind::kNotFound);
  return FlowState{.nodes = Json::FromTrustedText(rows[0][0]), .seen_at = rows[0].Time(1)};
}

Result<std::vector<std::string>> Variables::Nodes(const ExecutionKey& execution) const {
  const SqlRows rows =
      TRY(database_.Query(fmt::format("SELECT node{} ORDER BY node", kOfLiveExecution),
                          {execution.project, execution.id, NowForExpiry(expiry_)}));
  if (rows.empty())
    return Fail("there is no execution " + Quoted(execution.id), ErrorKind::kNotFound);
  std::vector<std::string> nodes;
  for (const SqlRow& row : rows) nodes.push_back(row[0]);
  return nodes;
}

Result<> Variables::Remove(const ExecutionKey& execution, WallTime if_expired_by) const {
  const SqlRows removed = TRY(database_.Query(
      "DELETE FROM executions WHERE project = ? AND id = ? AND expires_at <= ? RETURNING id",
      {execution.project, execution.id, if_expired_by}));
  if (removed.empty()) return {};
  return database_.Execute("DELETE FROM variables WHERE project = ? AND execution = ?",
                           {execution.project, execution.id});
}

Result<> Variables::Delete(const ExecutionKey& execution) const {
  if (!GetFlow(execution)) TRY(Nodes(execution));
  return database_.Transact([&] { return Remove(execution, WallTime::max()); });
}

Result<> Variables::RemoveExpired() const {
  for (const WallTime now = NowForExpiry(expiry_);;) {
    const SqlRows expired = TRY(database_.Query(
        "SELECT project, id FROM executions WHERE expires_at <= ? LIMIT 100", {now}));
    if (expired.empty()) return {};
    TRY(database_.Transact([&]() -> Result<> {
      for (const SqlRow& row : expired) TRY(Remove({.project = row[0], .id = row[1]}, now));
      return {};
    }));
  }
}

}  // namespace sandlot
