#include <fmt/core.h>

#include <set>

#include "api/opensandbox/sandbox_door.h"
#include "api/provider/requests.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::uint64_t kLargestSandboxPage = 200;

// One that is stopped, as after a restart, is as good as running, since any use wakes it. FastGPT
// gives up on "Pending" and "Stopping", and waits while it is "Deleting".
std::string_view StateOf(const SandboxRecord& sandbox) {
  const std::string_view doing = sandbox.operation != nullptr ? sandbox.operation->name : "";
  if (doing == "delete") return "Deleting";
  if (doing == "pause") return "Pausing";
  if (doing == "resume") return "Resuming";
  return sandbox.state == WorkspaceState::kPaused ? "Paused" : "Running";
}

void WriteSandbox(JsonWriter& json, const SandboxRecord& sandbox) {
  json.BeginObject().Member("id", sandbox.id);
  json.Key("image").BeginObject().Member("uri", sandbox.details["image"]).EndObject();
  json.Key("status").BeginObject().Member("state", StateOf(sandbox)).EndObject();
  json.Key("metadata").Object(sandbox.labels).Member("entrypoint", sandbox.details["entrypoint"]);
  json.Member("createdAt", FormatTime(sandbox.created_at));
  if (sandbox.expires_at != WallTime::max())
    json.Member("expiresAt", FormatTime(sandbox.expires_at));
  json.EndObject();
}

struct Listing {
  HttpResponse Of(std::vector<SandboxRecord> all) const {
    std::erase_if(all, [this](const SandboxRecord& sandbox) {
      return !states.empty() && !states.contains(AsciiLower(StateOf(sandbox)));
    });
    const std::uint64_t pages = (all.size() + size - 1) / size;
    JsonWriter json;
    json.BeginObject().Key("items").BeginArray();
    for (std::size_t i = std::min(page - 1, pages) * size, left = size; i < all.size() && left > 0;
         ++i, --left) {
      WriteSandbox(json, all[i]);
    }
    json.EndArray().Key("pagination").BeginObject().Member("page", page).Member("pageSize", size);
    json.Member("totalItems", all.size()).Member("totalPages", pages);
    return {.body = json.Member("hasNextPage", page < pages).EndObject().EndObject().Take()};
  }

  std::set<std::string> states;
  std::uint64_t page = 0;
  std::uint64_t size = 0;
};

Handled ListSandboxes(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  Listing listing;
  listing.page = TRY(QueryCount(request, "page", 1));
  listing.size = TRY(QueryCount(request, "pageSize", 20));
  if (listing.page == 0 || listing.size == 0 || listing.size > kLargestSandboxPage)
    return Invalid(fmt::format("page starts at 1, and pageSize is 1 to {}", kLargestSandboxPage));
  for (const std::string& state : QueryValues(request, "state"))
    listing.states.insert(AsciiLower(state));
  const std::string filter = QueryValue(request, "metadata");
  for (const std::string_view pair : Split(filter, '&')) {
    if (pair.contains('=')) continue;
    return Reply(respond,
                 SandboxRefusal(400, "INVALID_METADATA_FORMAT",
                                "metadata must be NAME=VALUE&NAME=VALUE, encoded as one value"));
  }
  const HttpHeaders pairs = DecodeForm(filter);
  const auto list = [&sandboxes = door.sandboxes(), project = SandboxCaller(request).name, listing,
                     labels = Labels(pairs.begin(), pairs.end())]() -> Result<HttpResponse> {
    return listing.Of(TRY(sandboxes.List(project, labels)));
  };
  return door.workers().Run(list, std::move(respond));
}

Handled GetSandbox(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  return Reply(respond, DescribeSandbox(TRY(door.SandboxOf(request))));
}

Handled DeleteSandbox(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  const SandboxRecord sandbox = TRY(door.SandboxOf(request));
  return door.sandboxes().Remove(sandbox, ThenReply(std::move(respond), 204));
}

Handled PassThrough(SandboxDoor& door, const HttpRequest& request,
                    std::initializer_list<WorkspaceState> goals, Done<> done) {
  auto sequence = std::make_unique<Sequence>(door.loop(), std::move(done));
  for (const WorkspaceState goal : goals) {
    sequence->Add(
        [&door, project = SandboxCaller(request), id = request.captures[0], goal](Done<> reached) {
          return door.workspaces().Reach(
              project, id, {.goal = goal},
              Keeping<WorkspaceRecord>(std::move(reached), [](const WorkspaceRecord&) {}));
        });
  }
  return sequence;
}

Handled PauseSandbox(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  if (StateOf(TRY(door.SandboxOf(request))) != "Running")
    return Fail("the sandbox is not running", ErrorKind::kConflict);
  return PassThrough(door, request, {WorkspaceState::kRunning, WorkspaceState::kPaused},
                     ThenReply(std::move(respond), 202));
}

// One that was paused before a restart is stopped now, and must still take this.
Handled ResumeSandbox(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  const SandboxRecord sandbox = TRY(door.SandboxOf(request));
  if (sandbox.state == WorkspaceState::kRunning && StateOf(sandbox) != "Pausing")
    return Reply(respond,
                 SandboxRefusal(409, "DOCKER::SANDBOX_NOT_PAUSED", "the sandbox is not paused"));
  return PassThrough(door, request, {WorkspaceState::kRunning}, ThenReply(std::move(respond), 202));
}

Handled Ping(SandboxDoor& door, const HttpRequest& request, Respond respond) {
  return PassThrough(door, request, {WorkspaceState::kRunning}, ThenReply(std::move(respond), 200));
}

Handled RenewSandbox(SandboxDoor& door, HttpRequest request, Respond respond) {
  constexpr std::string_view kCode = "DOCKER::INVALID_EXPIRATION";
  const SandboxRecord sandbox = TRY(door.SandboxOf(request));
  const WallTime time =
      ParseTime(TRY(TextOf(TRY(TakeBody(request)), "expiresAt"))).value_or(WallTime());
  if (time <= Now())
    return Reply(respond, SandboxRefusal(400, kCode, "expiresAt must be a time in the future"));
  if (sandbox.expires_at == WallTime::max())
    return Reply(respond, SandboxRefusal(409, kCode, "the sandbox was created without a timeout"));
  return door.workers().Run(
      std::bind_front(&Sandboxes::Renew, &door.sandboxes(), sandbox.id, time),
      [&door, time, respond = std::move(respond)](const Result<>& renewed) mutable {
        if (!renewed) return respond(std::unexpected(renewed.error()));
        door.sandboxes().SweepBy(time);
        JsonWriter json;
        json.BeginObject().Member("expiresAt", FormatTime(time));
        respond(HttpResponse{.body = json.EndObject().Take()});
      });
}

Handled RelabelSandbox(SandboxDoor& door, HttpRequest request, Respond respond) {
  auto sandbox = TRY(door.SandboxOf(request));
  Json changes = TRY(TakeBody(request));
  auto relabel = [&sandboxes = door.sandboxes(), sandbox = std::move(sandbox),
                  changes = std::move(changes)]() mutable -> Result<HttpResponse> {
    const Result<Labels> labels = sandboxes.Relabel(sandbox.id, changes);
    if (Is(labels, ErrorKind::kInvalidRequest))
      return SandboxRefusal(400, "SANDBOX::INVALID_METADATA_LABEL", labels.error().message);
    sandbox.labels = TRY(labels);
    return DescribeSandbox(sandbox);
  };
  return door.workers().Run(std::move(relabel), std::move(respond));
}

}  // namespace

HttpResponse DescribeSandbox(const SandboxRecord& sandbox, unsigned status) {
  JsonWriter json;
  WriteSandbox(json, sandbox);
  return {.status = status, .body = json.Take()};
}

void AddLifecycleRoutes(SandboxDoor& door) {
  door.AddExecd("GET", "/ping", Ping);
  door.Add("POST", "/sandboxes", CreateSandbox);
  door.Add("GET", "/sandboxes", ListSandboxes);
  door.Add("GET", "/sandboxes/{}", GetSandbox);
  door.Add("DELETE", "/sandboxes/{}", DeleteSandbox);
  door.Add("POST", "/sandboxes/{}/pause", PauseSandbox);
  door.Add("POST", "/sandboxes/{}/resume", ResumeSandbox);
  door.Add("POST", "/sandboxes/{}/renew-expiration", RenewSandbox);
  door.Add("PATCH", "/sandboxes/{}/metadata", RelabelSandbox);
  // Newer SDKs report how long a create took.
  door.Add("POST", "/metrics/events", [](SandboxDoor&, const HttpRequest&, Respond respond) {
    return Reply(respond, {.status = 204, .content_type = ""});
  });
}

}  // namespace sandlot
