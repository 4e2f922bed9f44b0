#include "api/opensandbox/sandbox_door.h"

#include <fmt/core.h>

#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::string_view kKeyHeader = "open-sandbox-api-key";
constexpr const char* kMissingKey = "send the API key in the header OPEN-SANDBOX-API-KEY";

std::string_view CodeOf(const Error& error, std::string_view if_invalid) {
  switch (error.kind) {
    case ErrorKind::kUnauthorized:
      return error.message == kMissingKey ? "MISSING_API_KEY" : "INVALID_API_KEY";
    case ErrorKind::kNotFound:
      return "DOCKER::SANDBOX_NOT_FOUND";
    case ErrorKind::kConflict:
      return "DOCKER::SANDBOX_NOT_RUNNING";
    case ErrorKind::kUnsupported:
      return "SANDBOX::API_NOT_SUPPORTED";
    case ErrorKind::kInvalidRequest:
      return if_invalid;
    default:
      return "RUNTIME_ERROR";
  }
}

HttpResponse RefuseWith(std::string_view if_invalid, const Error& error) {
  HttpResponse response = ErrorResponse(error);
  response.body = SandboxRefusal(response.status, CodeOf(error, if_invalid), error.message).body;
  return response;
}

}  // namespace

HttpResponse SandboxRefusal(unsigned status, std::string_view code, std::string_view message) {
  JsonWriter json;
  json.BeginObject().Member("code", code).Member("message", ToUtf8(message));
  return {.status = status, .body = json.EndObject().Take()};
}

HttpResponse RefuseInSandbox(const Error& error) {
  return RefuseWith("INVALID_REQUEST_BODY", error);
}

Handled Reply(Respond& respond, HttpResponse response) {
  respond(std::move(response));
  return nullptr;
}

Done<> ThenReply(Respond respond, unsigned status) {
  return [respond = std::move(respond), status](const Result<>& outcome) mutable {
    if (!outcome) return respond(std::unexpected(outcome.error()));
    respond(HttpResponse{.status = status, .content_type = ""});
  };
}

const Project& SandboxCaller(const HttpRequest& request) {
  return std::any_cast<const Project&>(request.caller);
}

SandboxDoor::SandboxDoor(Router& router, Storage& storage, WorkspaceService& workspaces,
                         const Previews& previews, Options options)
    : router_(router),
      storage_(storage),
      workspaces_(workspaces),
      previews_(previews),
      options_(std::move(options)),
      sandboxes_(storage, workspaces) {
  AddExecdCommandRoutes(*this);
  AddExecdFileRoutes(*this);
  AddExecdUploadRoute(*this);
  AddExecdMetricsRoutes(*this);
  AddPolicyRoutes(*this);
  AddLifecycleRoutes(*this);
  AddVolumeRoutes(*this);
  AddPortRoutes(*this);
  for (const char* rest : {"/sandboxes", "/sandboxes/{...}", "/snapshots", "/snapshots/{...}"}) {
    Add("*", rest, [](SandboxDoor&, const HttpRequest&, Respond) -> Handled {
      return Fail("Sandlot has no such route of the OpenSandbox API", ErrorKind::kUnsupported);
    });
  }
}

Result<Project> SandboxDoor::Authenticate(std::string_view key) const {
  return storage_.projects().Authenticate(key, options_.api_key);
}

// The key goes no further, such as to a server in the sandbox.
Result<> SandboxDoor::Admit(HttpRequest& request) const {
  std::string_view key = Trim(request.Header(kKeyHeader));
  if (key.empty()) key = request.BearerToken().value_or("");
  if (key.empty()) return Fail(kMissingKey, ErrorKind::kUnauthorized);
  request.caller = TRY(Authenticate(key));
  std::erase_if(request.headers,
                [](const auto& header) { return AsciiLower(header.first) == kKeyHeader; });
  return {};
}

void SandboxDoor::AddTwice(Route route) const {
  router_.Add(route);
  route.path.insert(0, "/v1");
  router_.Add(std::move(route));
}

void SandboxDoor::Add(std::string method, std::string path, Handler handle) {
  AddTwice({.method = std::move(method),
            .path = std::move(path),
            .authorize = std::bind_front(&SandboxDoor::Admit, this),
            .handle = std::bind_front(std::move(handle), std::ref(*this)),
            .refuse = std::bind_front(RefuseWith, "SANDBOX::INVALID_PARAMETER")});
}

void SandboxDoor::AddInside(std::string_view port, Route route) {
  route.path.insert(0, fmt::format("/sandboxes/{{}}/proxy/{}", port));
  route.refuse = RefuseInSandbox;
  route.authorize = [this](HttpRequest& request) -> Result<> {
    TRY(Admit(request));
    if (TRY(SandboxOf(request)).state != WorkspaceState::kPaused) return {};
    return Fail("the sandbox is paused; resume it", ErrorKind::kConflict);
  };
  AddTwice(std::move(route));
}

void SandboxDoor::AddExecd(std::string method, std::string path, Handler handle) {
  AddInside(std::to_string(kExecdPort),
            {.method = std::move(method),
             .path = std::move(path),
             .handle = std::bind_front(std::move(handle), std::ref(*this))});
}

Result<SandboxRecord> SandboxDoor::SandboxOf(const HttpRequest& request) const {
  return sandboxes_.Get(SandboxCaller(request), request.captures[0]);
}

Result<std::unique_ptr<Stream>> SandboxDoor::Call(const HttpRequest& request,
                                                  const Json& call) const {
  return workspaces_.Call(SandboxCaller(request), request.captures[0], call);
}

}  // namespace sandlot
