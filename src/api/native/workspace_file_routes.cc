#include "api/native/agent_calls.h"
#include "api/preview/upload_relay.h"
#include "base/text.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

using Sink = Result<std::unique_ptr<BodySink>>;

Sink BeginWrite(const Door& door, const HttpRequest& request) {
  TRY(RefuseForm(request));
  return BeginUploadRelay(
      TRY(OpenCall(door, request, "write", {}, {{"path", request.captures[1]}})));
}

Sink BeginChatUpload(const Door& door, const HttpRequest& request) {
  TRY(RefuseForm(request));
  Parameters parameters = TRY(ParseParameters(request, {"chat", "name"}));
  const WorkspaceRecord workspace =
      TRY(door.workspaces().Get(ProjectOf(request), request.captures[0]));
  if (workspace.identity.chat.empty() && parameters["chat"].empty())
    return Invalid("say which chat it is for: ?chat=CHAT&name=NAME");
  // Some browsers and users give the whole path that the file had.
  const std::string name = parameters["name"].substr(parameters["name"].find_last_of("/\\") + 1);
  if (name.empty() || name == "." || name == "..")
    return Invalid("give the file a name: ?name=NAME");
  const TextMembers members{
      {"path", "user_files/" + name}, {"chat", parameters["chat"]}, {"keep_both", "1"}};
  const Json call = TRY(MakeCall(door.workspaces().context().options, "write", {}, members));
  return BeginUploadRelay(TRY(door.workspaces().Call(ProjectOf(request), workspace.id, call)));
}

Handled FinishWrite(HttpRequest request, Respond respond) {
  std::unique_ptr<Stream> stream = TRY(FinishUploadRelay(request));
  return RespondWithResult(std::move(stream), std::move(respond));
}

Sink BeginImport(const Door& door, const HttpRequest& request) {
  TRY(RefuseForm(request));
  return BeginUploadRelay(TRY(OpenCall(door, request, "import")));
}

// One that is archived is not restored for this.
Handled Export(const Door& door, HttpRequest request, Respond respond) {
  const WorkspaceRecord record =
      TRY(door.workspaces().Get(ProjectOf(request), request.captures[0]));
  const std::string name = record.id + ".tar.zst";
  if (record.ShownState() == "archived" || record.ShownState() == "merged") {
    const auto fetch = [&archives = door.workspaces().context().archives, record,
                        name](const HttpRequest& asked) -> Result<HttpResponse> {
      Download download{.whole{.file = TRY(archives.Read(record.archive.name))},
                        .name = name,
                        .version = record.archive.sha256};
      download.whole.size = ::lseek(download.whole.file.get(), 0, SEEK_END);
      return DownloadResponse(asked, std::move(download));
    };
    return door.OffTheLoop(fetch)(std::move(request), std::move(respond));
  }
  std::unique_ptr<Stream> stream =
      TRY(door.workspaces().Call(ProjectOf(request), record.id, PackCall()));
  const auto body = std::make_shared<LiveBody>();
  body->on_room = [&packing = *stream] { packing.Resume(); };
  stream->Listen({.on_part =
                      [body, &packing = *stream](Part part, std::string_view bytes) {
                        if (part == Part::kData) body->Append(bytes);
                        if (body->is_full()) packing.Pause();
                      },
                  .on_result =
                      [body](const Result<Json>& packed) {
                        packed ? body->Append({}, /*is_last=*/true) : body->Break();
                      }});
  respond(HttpResponse{.headers = {{"Content-Disposition", "attachment; filename=" + name}},
                       .content_type = "application/octet-stream",
                       .live = body});
  return stream;
}

Handled Read(const Door& door, HttpRequest request, Respond respond) {
  const std::string path = request.captures[1];
  std::unique_ptr<Stream> stream = TRY(OpenCall(door, request, "read", {}, {{"path", path}}));
  return RespondWithFile(std::move(stream), std::move(request),
                         {.name = path.substr(path.rfind('/') + 1)}, std::move(respond));
}

Handled WatchFiles(const Door& door, const HttpRequest& request, Respond respond) {
  return RespondWithEvents(TRY(OpenCall(door, request, "watch")), /*is_endless=*/true,
                           std::move(respond));
}

}  // namespace

void AddWorkspaceFileRoutes(const Door& door) {
  const std::string workspace = "/v1/workspaces/{}/";
  const std::string file = workspace + "files/{...}";
  door.Add({.method = "PUT",
            .path = file,
            .open_sink = std::bind_front(BeginWrite, std::cref(door)),
            .handle = FinishWrite});
  door.Add({.method = "POST",
            .path = workspace + "uploads",
            .open_sink = std::bind_front(BeginChatUpload, std::cref(door)),
            .handle = FinishWrite});
  door.Add({.method = "POST",
            .path = workspace + "import",
            .open_sink = std::bind_front(BeginImport, std::cref(door)),
            .handle = FinishWrite});
  door.Add("GET", workspace + "export", std::bind_front(Export, std::cref(door)));
  door.Add("GET", file, std::bind_front(Read, std::cref(door)));
  door.Add("DELETE", file, PlainCall(door, "delete", "path"));
  door.Add("GET", workspace + "watch", std::bind_front(WatchFiles, std::cref(door)));
  for (const char* name : {"list", "stat"})
    door.Add("GET", workspace + name, PlainCall(door, name));
  for (const char* name : {"move", "mkdir", "replace", "glob", "grep"})
    door.Add("POST", workspace + name, PlainCall(door, name));
}

}  // namespace sandlot
