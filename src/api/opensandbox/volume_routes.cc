// FastGPT's volume manager, and a list of our own.

#include "api/opensandbox/sandbox_door.h"
#include "api/provider/requests.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

// FastGPT's first form of request names a session, and leaves the volume's name to us.
std::string ClaimOfSession(std::string_view session) {
  return "fastgpt-session-" + AsciiLower(session);
}

HttpResponse RefuseVolume(const Error& error) {
  HttpResponse response = ErrorResponse(error);
  const std::string message = ToUtf8(error.message);
  JsonWriter json;
  json.BeginObject().Key("error");
  if (error.kind == ErrorKind::kInvalidRequest) {
    json.Value("Invalid request body").Key("details").BeginArray();
    json.BeginObject().Member("message", message).EndObject().EndArray();
  } else {
    json.Value(error.kind == ErrorKind::kUnauthorized ? "Unauthorized" : message);
  }
  response.body = json.EndObject().Take();
  return response;
}

Handled EnsureVolume(const SandboxDoor& door, HttpRequest request, Respond respond) {
  const Json body = TRY(TakeBody(request));
  std::string name = TRY(TextOf(body, "claimName"));
  const std::string session = TRY(TextOf(body, "sessionId"));
  if (name.empty() && session.empty()) return Invalid("give claimName or sessionId");
  if (name.empty()) name = ClaimOfSession(session);
  const MiB size = TRY(SizeOf(body, "storageSize"));
  const Project& project = SandboxCaller(request);
  TRY(door.workspaces().CheckUsable(project, kSandboxApp));
  return door.workspaces().volumes().Ensure(
      project.name, name, size,
      [respond = std::move(respond)](const Result<Volumes::Ensured>& ensured) mutable {
        if (!ensured) return respond(std::unexpected(ensured.error()));
        JsonWriter json;
        json.BeginObject()
            .Member("claimName", ensured->volume.name)
            .Member("created", ensured->is_new);
        respond(
            HttpResponse{.status = ensured->is_new ? 201U : 200U, .body = json.EndObject().Take()});
      });
}

Handled DeleteVolume(const SandboxDoor& door, const HttpRequest& request, Respond respond) {
  const Volumes& volumes = door.workspaces().volumes();
  const std::string& project = SandboxCaller(request).name;
  const std::string& given = request.captures[0];
  const Result<Volume> found = volumes.Get(project, given);
  if (!Is(found, ErrorKind::kNotFound)) TRY(found);
  return volumes.Delete(project, found ? given : ClaimOfSession(given),
                        ThenReply(std::move(respond), 204));
}

Handled ListVolumes(const SandboxDoor& door, const HttpRequest& request, Respond respond) {
  const auto list = [&volumes = door.workspaces().volumes(),
                     project = SandboxCaller(request).name]() -> Result<HttpResponse> {
    JsonWriter json;
    json.BeginObject().Key("volumes").BeginArray();
    for (const Volume& volume : TRY(volumes.List(project))) {
      json.BeginObject().Member("name", volume.name).Member("size_mib", volume.size.count);
      json.Member("backend", volume.backend)
          .Member("created_at", FormatTime(volume.created_at))
          .EndObject();
    }
    return HttpResponse{.body = json.EndArray().EndObject().Take()};
  };
  return door.workers().Run(list, std::move(respond));
}

}  // namespace

void AddVolumeRoutes(SandboxDoor& door) {
  const auto authorize = [&door](HttpRequest& request) -> Result<> {
    request.caller = TRY(door.Authenticate(request.BearerToken().value_or("")));
    return {};
  };
  const auto add = [&](const char* method, const char* path, auto handle) {
    door.router().Add({.method = method,
                       .path = path,
                       .authorize = authorize,
                       .handle = std::bind_front(handle, std::cref(door)),
                       .refuse = RefuseVolume});
  };
  add("POST", "/v1/volumes/ensure", EnsureVolume);
  add("DELETE", "/v1/volumes/{}", DeleteVolume);
  add("GET", "/v1/volumes", ListVolumes);
}

}  // namespace sandlot
