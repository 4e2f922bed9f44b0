#include "api/opensandbox/sandbox_door.h"
#include "api/provider/requests.h"
#include "base/json_writer.h"

namespace sandlot {
namespace {

// Changes that a workspace has yet to apply, for the next change to build on.
using PendingRules = std::map<std::string, std::weak_ptr<EgressRules>>;

Result<EgressRules> StoredRules(const SandboxDoor& door, const HttpRequest& request) {
  const Json policy =
      TRY(door.workspaces().Get(SandboxCaller(request), request.captures[0])).settings["egress"];
  return policy.is(Json::Kind::kNull) ? EgressRules() : EgressRules::Parse(policy);
}

HttpResponse DescribePolicy(const EgressRules& rules) {
  const std::string_view without_rules = rules.allows_by_default() ? "allow_all" : "deny_all";
  JsonWriter json;
  json.BeginObject().Member("status", "ok");
  json.Member("mode", rules.has_rules() ? "enforcing" : without_rules);
  json.Member("enforcementMode", "proxy").Member("policy", rules.ToJson());
  return {.body = json.EndObject().Take()};
}

Handled ChangePolicy(SandboxDoor& door, const std::shared_ptr<PendingRules>& pending,
                     HttpRequest request, Respond respond) {
  const Json changes = TRY(TakeBody(request, Json::Kind::kArray));
  if (!changes.Items().Next()) return Invalid("the list is empty");
  const std::string& id = request.captures[0];
  std::erase_if(*pending, [](const auto& entry) { return entry.second.expired(); });
  const auto rules = std::make_shared<EgressRules>(
      pending->contains(id) ? *pending->at(id).lock() : TRY(StoredRules(door, request)));
  if (request.method == "PATCH") TRY(rules->Prepend(changes));
  for (auto items = changes.Items(); request.method == "DELETE";) {
    const auto item = items.Next();
    if (!item) break;
    if (!item->value.is(Json::Kind::kString)) return Invalid("the targets must be strings");
    rules->Remove(item->value.String());
  }
  (*pending)[id] = rules;
  const Json settings =
      JsonWriter().BeginObject().Member("egress", rules->ToJson()).EndObject().TakeJson();
  return door.workspaces().Reach(
      SandboxCaller(request), id, {.changes = settings},
      [rules, respond = std::move(respond)](const Result<WorkspaceRecord>& applied) mutable {
        if (!applied) return respond(std::unexpected(applied.error()));
        respond(DescribePolicy(*rules));
      });
}

}  // namespace

void AddPolicyRoutes(SandboxDoor& door) {
  const std::string port = std::to_string(kEgressPort);
  const auto get = [&door](const HttpRequest& request, Respond respond) -> Handled {
    return Reply(respond, DescribePolicy(TRY(StoredRules(door, request))));
  };
  const auto change =
      std::bind_front(ChangePolicy, std::ref(door), std::make_shared<PendingRules>());
  door.AddInside(port, {.method = "GET", .path = "/policy", .handle = get});
  for (const char* method : {"PATCH", "DELETE"})
    door.AddInside(port, {.method = method, .path = "/policy", .handle = change});
}

}  // namespace sandlot
