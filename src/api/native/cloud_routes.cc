#include "api/native/door.h"
#include "backend/lambda/lambda_backend.h"
#include "base/json_members.h"

namespace sandlot {
namespace {

// The parser's own words might quote the secret.
Result<Json> CloudBody(HttpRequest& request) {
  const Result<Json> body = Json::Parse(std::move(request.body), 4);
  return body ? body : Invalid("the body must be a JSON object");
}

HttpResponse DescribeCloud(const Cloud& cloud, bool is_preferred) {
  JsonWriter json;
  cloud.WriteAllButSecret(json.BeginObject());
  json.Member("default", is_preferred ? kOwnCloud : kSharedCloud);
  return {.body = json.EndObject().Take()};
}

Result<HttpResponse> GetCloud(const Clouds& clouds, const HttpRequest& request) {
  const Project& project = ProjectOf(request);
  return DescribeCloud(TRY(clouds.Get(project.name)), project.prefers_own_cloud);
}

Result<HttpResponse> PutCloud(const Clouds& clouds, LambdaBackend& lambda, HttpRequest& request) {
  const Project& project = ProjectOf(request);
  const Cloud cloud = TRY(Cloud::Parse(TRY(CloudBody(request))));
  if (const Result<Cloud> old = clouds.Get(project.name);
      old && (old->key_id != cloud.key_id || old->region != cloud.region))
    lambda.Vacate(project.name);
  TRY(clouds.Put(project.name, cloud));
  return DescribeCloud(cloud, project.prefers_own_cloud);
}

Result<HttpResponse> DeleteCloud(const Clouds& clouds, LambdaBackend& lambda,
                                 const HttpRequest& request) {
  lambda.Vacate(ProjectOf(request).name);
  TRY(clouds.Delete(ProjectOf(request).name));
  return Deleted();
}

Result<HttpResponse> PutDefaultCloud(const Clouds& clouds, HttpRequest& request) {
  const JsonMembers members = TRY(JsonMembers::Of(TRY(CloudBody(request)), "", {"cloud"}));
  const bool is_own = TRY(NamesOwnCloud(TRY(members.RequiredString("cloud")), "cloud"));
  TRY(clouds.Prefer(ProjectOf(request).name, is_own));
  return DescribeCloud(TRY(clouds.Get(ProjectOf(request).name)), is_own);
}

Result<HttpResponse> GetUsage(UsageTotals& usage, const HttpRequest& request) {
  TRY(ParseParameters(request, {}));
  JsonWriter json;
  json.BeginObject();
  for (const std::string_view cloud : {kSharedCloud, kOwnCloud}) {
    const UsageTotals::Total total = TRY(usage.Get(ProjectOf(request).name, cloud == kOwnCloud));
    json.Key(cloud).BeginObject().Member("runs", total.runs);
    json.Member("cpu_ms", static_cast<double>(total.cpu_us) / 1000);
    json.Member("memory_mib_seconds", static_cast<double>(total.memory_mib_ms) / 1000).EndObject();
  }
  return HttpResponse{.body = json.EndObject().Take()};
}

}  // namespace

void AddCloudRoutes(const Door& door, LambdaBackend& lambda) {
  const Clouds clouds(door.storage().database(), door.storage().vault());
  // These may wait for AWS, which must not hold up the storage's workers.
  const auto add_slow = [&](const char* method, const BlockingHandler& handle) {
    door.Add(method, "/v1/cloud",
             [&lambda, handle](HttpRequest request, Respond respond) -> Handled {
               return lambda.chores().Run(
                   [handle, request = std::move(request)]() mutable { return handle(request); },
                   std::move(respond));
             });
  };
  add_slow("PUT", std::bind_front(PutCloud, clouds, std::ref(lambda)));
  add_slow("DELETE", std::bind_front(DeleteCloud, clouds, std::ref(lambda)));
  door.AddBlocking("GET", "/v1/cloud", std::bind_front(GetCloud, clouds));
  door.AddBlocking("PUT", "/v1/cloud/default", std::bind_front(PutDefaultCloud, clouds));
  door.AddBlocking("GET", "/v1/usage", std::bind_front(GetUsage, std::ref(door.runs().usage())));
}

}  // namespace sandlot
