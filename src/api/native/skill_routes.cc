#include <fmt/core.h>

#include "api/native/door.h"
#include "archive/bundle.h"
#include "base/text.h"
#include "workspace/installed_skills.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

JsonWriter& WriteVersion(JsonWriter& json, const SkillVersion& skill) {
  json.BeginObject().Member("name", skill.name).Member("version", skill.version);
  json.Member("published_at", FormatTime(skill.published_at))
      .Member("size", skill.archive.totals.bytes);
  return json.Member("has_entrypoint", skill.has_entrypoint)
      .Member("skills", skill.contents)
      .EndObject();
}

HttpResponse ListOf(std::string_view name, const std::vector<SkillVersion>& versions) {
  JsonWriter json;
  json.BeginObject().Key(name).BeginArray();
  for (const SkillVersion& version : versions) WriteVersion(json, version);
  return {.body = json.EndArray().EndObject().Take()};
}

Result<HttpResponse> Publish(const WorkspaceContext& context, const std::string& project,
                             const Blobs::Draft& package, SkillUpload upload) {
  const UniqueFd file = TRY(package.Reopen());
  upload.file = file.get();
  upload.limit = context.options.skill;
  JsonWriter json;
  return HttpResponse{.body =
                          WriteVersion(json, TRY(context.skills.Publish(project, upload))).Take()};
}

// A zip is read from its end, so all of it must be here first.
struct Spool final : BodySink {
  Result<> CheckSize(std::uint64_t size) const {
    if (size <= limit.bytes()) return {};
    return Fail(
        fmt::format("the package is larger than {} MiB (workspaces.skill_mib)", limit.count),
        ErrorKind::kTooLarge);
  }

  Result<> Write(std::string_view bytes) override {
    TRY(CheckSize(draft->size() + bytes.size()));
    return draft->Write(bytes);
  }

  MiB limit;
  SkillUpload upload;
  std::unique_ptr<Blobs::Draft> draft;
};

Result<std::unique_ptr<BodySink>> BeginPackage(const WorkspaceContext& context,
                                               const HttpRequest& request) {
  TRY(RefuseForm(request));
  Parameters parameters = TRY(ParseParameters(request, {"name", "encoding"}));
  auto spool = std::make_unique<Spool>();
  spool->limit = context.options.skill;
  spool->upload = {.name = parameters["name"], .encoding = parameters["encoding"]};
  TRY(spool->CheckSize(ParseNumber<std::uint64_t>(request.Header("content-length")).value_or(0)));
  spool->draft = TRY(context.archives.Create(NewId("upload_")));
  return spool;
}

Result<HttpResponse> FinishPackage(const WorkspaceContext& context, const HttpRequest& request) {
  const auto& spool = static_cast<const Spool&>(*request.sink);
  const UniqueFd file = TRY(spool.draft->Reopen());
  Result<HttpResponse> published =
      Publish(context, ProjectOf(request).name, *spool.draft, spool.upload);
  if (published || IsZip(file.get()) ||
      !published.error().message.starts_with("the archive is damaged"))
    return published;
  return Invalid("the package is not a zip");
}

Handled PublishWorkspace(WorkspaceService& workspaces, const HttpRequest& request,
                         Respond respond) {
  const WorkspaceContext& context = workspaces.context();
  const Project project = ProjectOf(request);
  const std::string name = request.captures[0];
  const std::vector<WorkspaceRecord> found =
      TRY(context.reader.WithIdentity({.project = project.name, .user = name}));
  if (found.empty())
    return Fail(fmt::format("the skill {} has no workspace", Quoted(name)), ErrorKind::kNotFound);
  auto publishing = std::make_unique<Staged>();
  auto then = [&context, &stage = publishing->stage, project, name,
               respond = std::move(respond)](Result<ReceivedArchive> packed) mutable {
    if (!packed && packed.error().kind == ErrorKind::kTooLarge)
      packed.error().message += " (workspaces.skill_mib)";
    if (!packed) return respond(std::unexpected(packed.error()));
    stage = context.workers.Run(
        [&context, project, name, draft = packed->draft] {
          return Publish(context, project.name, *draft, {.name = name});
        },
        std::move(respond));
  };
  publishing->stage = TRY(ReceiveArchive(context, NewId("upload_"), context.options.skill.bytes(),
                                         TRY(workspaces.Call(project, found[0].id, PackCall())),
                                         nullptr, std::move(then)));
  return publishing;
}

Result<HttpResponse> ListPackages(const WorkspaceContext& context, const HttpRequest& request) {
  return ListOf("packages", TRY(context.skills.Latest(ProjectOf(request).name)));
}

Result<HttpResponse> ListVersions(const WorkspaceContext& context, const HttpRequest& request) {
  return ListOf("versions",
                TRY(context.skills.Versions(ProjectOf(request).name, request.captures[0])));
}

Result<HttpResponse> Delete(const WorkspaceContext& context, const HttpRequest& request) {
  TRY(context.skills.Delete(ProjectOf(request).name, request.captures[0]));
  return Deleted();
}

std::string DescribeInstalled(const WorkspaceRecord& record) {
  JsonWriter json;
  json.BeginObject().Member("skills", InstalledSkills(record));
  return json.Member("packages", record.skills).EndObject().Take();
}

Handled ListInstalled(WorkspaceService& workspaces, const HttpRequest& request, Respond respond) {
  return workspaces.Reach(ProjectOf(request), request.captures[0], {},
                          Answering<WorkspaceRecord>(std::move(respond), DescribeInstalled));
}

}  // namespace

void AddSkillRoutes(const Door& door) {
  const auto workspaces = std::ref(door.workspaces());
  const auto context = std::cref(door.workspaces().context());
  door.Add({.method = "POST",
            .path = "/v1/skills",
            .open_sink = std::bind_front(BeginPackage, context),
            .handle = door.OffTheLoop(std::bind_front(FinishPackage, context))});
  door.AddBlocking("GET", "/v1/skills", std::bind_front(ListPackages, context));
  door.AddBlocking("GET", "/v1/skills/{}", std::bind_front(ListVersions, context));
  door.AddBlocking("DELETE", "/v1/skills/{}", std::bind_front(Delete, context));
  door.Add("POST", "/v1/skills/{}/publish", std::bind_front(PublishWorkspace, workspaces));
  door.Add("GET", "/v1/workspaces/{}/skills", std::bind_front(ListInstalled, workspaces));
}

}  // namespace sandlot
