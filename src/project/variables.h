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

  struct FlowState {
    Json nodes;
    WallTime seen_at;
  };

  // Call these two within a transaction. The first makes the execution or puts off its expiry, and
  // the second also replaces the node's fields.
  Result<> Renew(const ExecutionKey& execution) const;
  Result<> Put(const ExecutionKey& execution, const std::string& node, const Json& fields) const;

  Result<std::optional<Json>> Get(const ExecutionKey& execution, const std::string& node) const;

  // Does nothing if the execution has gone, or has a later state.
  Result<> PutFlow(const ExecutionKey& execution, const FlowState& state) const;

  // These fail with kNotFound for an execution that has no flow, no values, and neither.
  Result<FlowState> GetFlow(const ExecutionKey& execution) const;
  Result<std::vector<std::string>> Nodes(const ExecutionKey& execution) const;
  Result<> Delete(const ExecutionKey& execution) const;

  Result<> RemoveExpired() const;

 private:
  Result<> Remove(const ExecutionKey& execution, WallTime if_expired_by) const;

  Database& database_;
  Seconds expiry_;
};

}  // namespace sandlot
