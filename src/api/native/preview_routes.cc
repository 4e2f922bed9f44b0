#include <fmt/core.h>

#include <cmath>

#include "api/native/agent_calls.h"
#include "api/preview/path_grant.h"
#include "api/preview/previews.h"
#include "base/json_members.h"
#include "channel/agent.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

struct Grant {
  HttpResponse Describe(std::string_view below) const {
    JsonWriter json;
    json.BeginObject()
        .Member("url", previews.UrlOf(link, below, api_host))
        .Member("expires_at", FormatTime(link.expires_at));
    if (link.port == 0)
      json.Member("covers", fmt::format("{}/{}{}", kVolumePath, link.path,
                                        link.is_directory && !link.path.empty() ? "/" : ""));
    return {.body = json.EndObject().Take()};
  }

  const Previews& previews;
  std::string api_host;
  PreviewLink link;
};

// `found` is the agent's answer to `resolve`.
Result<HttpResponse> GrantPath(Grant grant, const Json& found, bool wants_all, bool names_top) {
  const std::string below = TRY(AimAtPath(grant.link, found, wants_all));
  if (grant.link.path.empty() && !wants_all && !names_top)
    return Invalid("the path leads to the whole workspace; if that is meant, set whole_workspace");
  return grant.Describe(below);
}

Handled CreatePreview(const Door& door, const Previews& previews, HttpRequest request,
                      Respond respond) {
  const JsonMembers members = TRY(JsonMembers::Of(
      TRY(TakeJsonBody(request)), "", {"path", "chat", "whole_workspace", "port", "ttl_seconds"}));
  const Seconds most = previews.options().max_ttl;
  const Seconds ttl(TRY(members.OptionalNumber("ttl_seconds"))
                        .value_or(std::min(previews.options().ttl, most).count()));
  if (ttl <= Seconds() || ttl > most)
    return Invalid(fmt::format(
        "ttl_seconds must be above 0 and at most {:g} (previews.max_ttl_seconds)", most.count()));
  const Project& project = ProjectOf(request);
  const WorkspaceRecord workspace = TRY(door.workspaces().Get(project, request.captures[0]));
  Grant grant{
      .previews = previews,
      .api_host = std::string(request.Header("host")),
      .link{.project = project.name, .workspace = workspace.id, .expires_at = Later(Now(), ttl)}};
  const std::string path = TRY(members.OptionalString("path"));
  const bool wants_all = TRY(members.Flag("whole_workspace"));
  if (const std::optional<double> port = TRY(members.OptionalNumber("port"))) {
    if (!path.empty() || wants_all) return Invalid("give a path or a port, not both");
    if (*port < 1 || *port > UINT16_MAX || *port != std::floor(*port))
      return Invalid("port must be a whole number from 1 to 65535");
    if (*port == kProxyPort)
      return Invalid(fmt::format("port {} is the workspace's way out", kProxyPort));
    TRY(door.workspaces().CheckUsable(project, workspace.identity.app));
    grant.link.port = static_cast<std::uint16_t>(*port);
    respond(grant.Describe(""));
    return nullptr;
  }
  if (path.empty() && !wants_all) return Invalid("give a path, a port, or whole_workspace");
  const std::string normal = TRY(NormalizePath(path));
  const std::string chat = TRY(members.OptionalString("chat"));
  const bool names_top =
      normal == "/" || (normal.empty() && (chat.empty() || !workspace.identity.chat.empty()));
  return AwaitResult(TRY(OpenCall(door, request, "resolve", {}, {{"path", path}, {"chat", chat}})),
                     [grant, wants_all, names_top,
                      respond = std::move(respond)](const Result<Json>& found) mutable {
                       respond(found ? GrantPath(grant, *found, wants_all, names_top)
                                     : std::unexpected(found.error()));
                     });
}

}  // namespace

void AddPreviewRoutes(const Door& door, const Previews& previews) {
  door.Add("POST", "/v1/workspaces/{}/previews",
           std::bind_front(CreatePreview, std::cref(door), std::cref(previews)));
}

}  // namespace sandlot
