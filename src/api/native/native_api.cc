#include "api/native/native_api.h"

#include "api/native/openapi.h"
#include "api/native/run_routes.h"
#include "base/holder.h"
#include "run/probes.h"

namespace sandlot {
namespace {

Handled Metrics(const Door& door, const HttpRequest& request, Respond respond) {
  if (ProjectOf(request).name != kDefaultProject) {
    return Fail("metrics cover all projects, so they take a key of the project \"default\"",
                ErrorKind::kForbidden);
  }
  std::string text = door.runs().MetricsText();
  WriteMetric(text, "workspaces_booted", "Workspaces that are running or paused.",
              static_cast<double>(door.workspaces().CountBooted()));
  respond(HttpResponse{.body = std::move(text),
                       .content_type = "text/plain; version=0.0.4; charset=utf-8"});
  return nullptr;
}

}  // namespace

NativeApi::NativeApi(Router& router, RunService& runs, WorkspaceService& workspaces,
                     const Previews& previews, LambdaBackend& lambda, OperatorKeys keys, Json image,
                     const ImageEntry& entry)
    : door_(router, runs, workspaces, std::move(keys)),
      idempotency_(runs.loop(), runs.storage()),
      image_(std::move(image)) {
  AddRunRoutes(door_, idempotency_);
  AddFileRoutes(door_);
  AddVariableRoutes(door_);
  AddSecretRoutes(door_);
  AddCloudRoutes(door_, lambda);
  AddAdminRoutes(door_);
  AddKeyRoutes(door_);
  AddOverviewRoutes(door_, entry);
  AddAppRoutes(door_);
  AddSkillRoutes(door_);
  AddPreviewRoutes(door_, previews);
  AddWorkspaceRoutes(door_);
  AddCommandRoutes(door_);
  AddContextRoutes(door_);
  AddWorkspaceFileRoutes(door_);
  door_.Add("GET", "/metrics", std::bind_front(Metrics, std::cref(door_)));
  door_.Add("GET", "/v1/runtimes", [this](const HttpRequest&, Respond respond) {
    return GetRuntimes(std::move(respond));
  });
  AddOpenApiRoute(router);
}

Handled NativeApi::GetRuntimes(Respond respond) {
  if (!runtimes_.empty()) {
    respond(HttpResponse{.body = runtimes_});
    return nullptr;
  }
  const auto on_listed = [this](const Result<Json>& listed) {
    listing_runtimes_.reset();
    if (listed) {
      runtimes_ =
          JsonWriter().BeginObject().Member("image", image_).Splice(*listed).EndObject().Take();
    }
    for (const auto& waiter : std::exchange(asking_for_runtimes_, {})) {
      if (const auto answer = waiter.lock()) {
        (*answer)(listed ? Result<HttpResponse>(HttpResponse{.body = runtimes_})
                         : std::unexpected(listed.error()));
      }
    }
  };
  if (!listing_runtimes_) listing_runtimes_ = ListRuntimes(door_.runs().context(), on_listed);
  return Hold(std::move(respond), asking_for_runtimes_.emplace_back());
}

}  // namespace sandlot
