// The values of workflow executions: for each node, one object of fields. Calls block.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "store/database.h"

namespace sandlot {

struct ExecutionKey {
  std::string project;
  std::string id;
};

// `what` names the member or the part of the path that held it.
Result<> CheckExecutionId(std::string_view id, std::string_view what);
Result<> CheckNodeId(std::string_view id, std::string_view what);

// Where a run's outputs are kept.
inline std::string CodeNode(std::string_view node_id) { return "code-" + std::string(node_id); }

class Variables {
 public:
  // An execution expires that long after its last write; never, for zero.
  Variables(Database& database, Seconds expiry) : database_(database), expiry_(expiry) {}

  // Replaces the node's fields. Call it within a transaction.
  Result<> Put(const ExecutionKey& execution, const std::string& node, const Json& fields) const;

  Result<std::optional<Json>> Get(const ExecutionKey& execution, const std::string& node) const;

  // These two fail with kNotFound for an execution that has no values.
  Result<std::vector<std::string>> Nodes(const ExecutionKey& execution) const;
  Result<> Delete(const ExecutionKey& execution) const;

  Result<> RemoveExpired() const;

 private:
  Result<> Remove(const ExecutionKey& execution, WallTime if_expired_by) const;

  Database& database_;
  Seconds expiry_;
};

}  // namespace sandlot
