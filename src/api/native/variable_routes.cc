#include "api/native/door.h"
#include "api/native/run_json.h"
#include "flow/flow_progress.h"

namespace sandlot {
namespace {

Result<ExecutionKey> ExecutionOf(const HttpRequest& request) {
  TRY(CheckExecutionId(request.captures[0], "the execution's id"));
  return ExecutionKey{.project = ProjectOf(request).name, .id = request.captures[0]};
}

Result<HttpResponse> PutNode(const Storage& storage, const RunLimits& limits,
                             HttpRequest& request) {
  const ExecutionKey execution = TRY(ExecutionOf(request));
  const std::string& node = request.captures[1];
  TRY(CheckNodeId(node, "the node"));
  const Json fields = TRY(ParseBody(std::move(request.body), limits, 1));
  if (!fields.is(Json::Kind::kObject))
    return Invalid("the body must be an object of fields by name");
  TRY(storage.database().Transact(
      [&] { return storage.variables().Put(execution, node, fields); }));
  JsonWriter json;
  json.BeginObject().Member("execution_id", execution.id).Member("node", node);
  return HttpResponse{.body = json.EndObject().Take()};
}

Result<HttpResponse> GetValue(const Storage& storage, const HttpRequest& request) {
  const Reference reference = TRY(Reference::Parse(request.captures[1]));
  const Json value = TRY(StoredValues(storage, TRY(ExecutionOf(request))).Find(reference));
  return HttpResponse{.body = std::string(value.text())};
}

Result<HttpResponse> GetExecution(const Storage& storage, const RunLimits& limits,
                                  const HttpRequest& request) {
  constexpr std::uint64_t kMostResults = 4;
  const ExecutionKey execution = TRY(ExecutionOf(request));
  const std::vector<std::string> nodes = TRY(storage.variables().Nodes(execution));
  JsonWriter json;
  json.BeginObject().Member("id", execution.id).Key("variables").BeginObject();
  std::uint64_t size = 0;
  for (const std::string& node : nodes) {
    const Json fields = TRY(storage.variables().Get(execution, node)).value_or(Json());
    size += fields.text().size();
    if (size > kMostResults * limits.result.bytes()) {
      return Fail("the values take more than four times limits.result_mib; read them node by node",
                  ErrorKind::kTooLarge);
    }
    json.Member(node, fields);
  }
  return HttpResponse{.body = json.EndObject().EndObject().Take()};
}

Result<HttpResponse> GetFlow(const Storage& storage, const HttpRequest& request) {
  const Json flow = TRY(FlowProgress::Find(storage, TRY(ExecutionOf(request))));
  return HttpResponse{.body = std::string(flow.text())};
}

Result<HttpResponse> DeleteExecution(const Storage& storage, const HttpRequest& request) {
  TRY(storage.variables().Delete(TRY(ExecutionOf(request))));
  return Deleted();
}

}  // namespace

void AddVariableRoutes(const Door& door) {
  const auto storage = std::cref(door.storage());
  const RunLimits& limits = door.runs().limits();
  door.AddBlocking("GET", "/v1/flows/{}", std::bind_front(GetFlow, storage));
  door.AddBlocking("GET", "/v1/executions/{}", std::bind_front(GetExecution, storage, limits));
  door.AddBlocking("DELETE", "/v1/executions/{}", std::bind_front(DeleteExecution, storage));
  door.AddBlocking("GET", "/v1/executions/{}/variables/{}", std::bind_front(GetValue, storage));
  door.AddBlocking("PUT", "/v1/executions/{}/variables/{}",
                   std::bind_front(PutNode, storage, limits));
}

}  // namespace sandlot
