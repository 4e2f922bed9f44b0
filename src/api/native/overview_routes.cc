// What a caller has to work with, and how its runs have fared lately.

#include <algorithm>

#include "api/native/door.h"

namespace sandlot {
namespace {

Handled GetProject(const Door& door, const HttpRequest& request, Respond respond) {
  TRY(ParseParameters(request, {}));
  const Project& project = ProjectOf(request);
  const RunLimits& limits = door.runs().limits();
  JsonWriter json;
  json.BeginObject().Member("name", project.name).Member("version", SANDLOT_VERSION);
  json.Member("workspaces", project.has_workspaces && door.workspaces().availability());
  json.Member("network", door.runs().context().dialer != nullptr);
  json.Key("limits").BeginObject().Member("timeout_seconds", limits.timeout.count());
  json.Member("max_timeout_seconds", limits.max_timeout.count());
  json.Member("memory_mib", limits.memory.count).Member("file_mib", limits.file.count);
  respond(HttpResponse{.body = json.EndObject().EndObject().Take()});
  return nullptr;
}

void WriteStep(JsonWriter& json, const RecentRuns::Step& step) {
  const auto mean = [&step](Milliseconds sum) {
    return sum.count() / static_cast<double>(std::max<std::uint64_t>(step.runs, 1));
  };
  json.BeginObject().Member("at", FormatTime(step.start)).Member("runs", step.runs);
  json.Member("errors", step.errors).Member("refused", step.refused);
  json.Member("mean_ms", mean(step.wall)).Member("max_ms", step.longest.count());
  json.Member("mean_wait_ms", mean(step.waited)).Member("most_queued", step.most_queued);
  json.EndObject();
}

Handled GetStats(const RunService& runs, const HttpRequest& request, Respond respond) {
  TRY(ParseParameters(request, {}));
  const std::string& project = ProjectOf(request).name;
  const Admission::Load load = runs.LoadOf(project);
  JsonWriter json;
  const WallTime now = Now();
  json.BeginObject().Member("now", FormatTime(now));
  json.Member("step_seconds", RecentRuns::kStepLength.count());
  json.Member("running", load.running).Member("queued", load.queued).Key("steps").BeginArray();
  for (const RecentRuns::Step& step : runs.recent().Steps(project, now)) WriteStep(json, step);
  respond(HttpResponse{.body = json.EndArray().EndObject().Take()});
  return nullptr;
}

std::string DescribeImages(const ImageEntry& served, std::vector<ImageEntry> images) {
  if (std::ranges::count(images, served.id, &ImageEntry::id) == 0) images.push_back(served);
  JsonWriter json;
  json.BeginObject().Key("images").BeginArray();
  for (const ImageEntry& image : images) {
    json.BeginObject().Member("id", image.id).Key("names").Array(image.names);
    json.Member("served", image.id == served.id);
    json.Member("created_at", FormatTime(image.created_at)).EndObject();
  }
  return json.EndArray().EndObject().Take();
}

// The daemon has no right to read the directory of images, but a launcher of workspaces has.
Handled ListImages(const WorkspaceContext& context, const ImageEntry& served,
                   const HttpRequest& request, Respond respond) {
  TRY(ParseParameters(request, {}));
  const Result<WorkspaceBackend*> backend = context.Backend(context.options.backend);
  if (!backend) {
    respond(HttpResponse{.body = DescribeImages(served, {})});
    return nullptr;
  }
  return (*backend)->ListImages(Answering<std::vector<ImageEntry>>(
      std::move(respond), std::bind_front(DescribeImages, served)));
}

}  // namespace

void AddOverviewRoutes(const Door& door, const ImageEntry& served) {
  door.Add("GET", "/v1/project", std::bind_front(GetProject, std::cref(door)));
  door.Add("GET", "/v1/stats", std::bind_front(GetStats, std::cref(door.runs())));
  door.Add("GET", "/v1/images",
           std::bind_front(ListImages, std::cref(door.workspaces().context()), served));
}

}  // namespace sandlot
