#include "api/native/door.h"
#include "base/json_members.h"

namespace sandlot {
namespace {

Result<HttpResponse> PutSecret(const Vault& vault, HttpRequest& request) {
  const Result<Json> body = Json::Parse(std::move(request.body), 2);
  if (!body) return Invalid(R"(the body must be JSON: {"value": "..."})");
  const std::string value = TRY(TRY(JsonMembers::Of(*body, "", {"value"})).RequiredString("value"));
  const Vault::Entry entry = TRY(vault.Put(ProjectOf(request).name, request.captures[0], value));
  return HttpResponse{.body = std::string(entry.ToJson().text())};
}

Result<HttpResponse> ListSecrets(const Vault& vault, const HttpRequest& request) {
  return ListResponse("secrets", TRY(vault.List(ProjectOf(request).name)));
}

Result<HttpResponse> DeleteSecret(const Vault& vault, const HttpRequest& request) {
  TRY(vault.Delete(ProjectOf(request).name, request.captures[0]));
  return Deleted();
}

}  // namespace

void AddSecretRoutes(const Door& door) {
  const auto vault = std::cref(door.storage().vault());
  door.AddBlocking("GET", "/v1/secrets", std::bind_front(ListSecrets, vault));
  door.AddBlocking("PUT", "/v1/secrets/{}", std::bind_front(PutSecret, vault));
  door.AddBlocking("DELETE", "/v1/secrets/{}", std::bind_front(DeleteSecret, vault));
}

}  // namespace sandlot
