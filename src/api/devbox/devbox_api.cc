#include "api/devbox/devbox_api.h"

#include <fmt/core.h>

#include "api/devbox/gateway.h"
#include "api/preview/file_relay.h"
#include "api/preview/upload_relay.h"
#include "api/provider/blueprint.h"
#include "api/provider/requests.h"
#include "api/provider/wide_calls.h"
#include "base/text.h"
#include "channel/agent.h"
#include "workspace/calls.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

constexpr const char* kApp = "devbox";
constexpr const char* kAbsent = "devbox not found";
constexpr const char* kUsualDirectory = "/home/devbox/workspace";
constexpr MiB kKeptOutput{1};
constexpr Seconds kLongestSilence{30};

std::string Envelope(unsigned code, std::string_view message, const Json& data = {}) {
  JsonWriter json;
  json.BeginObject().Member("code", code).Member("message", message);
  if (!data.is(Json::Kind::kNull)) json.Member("data", data);
  return json.EndObject().Take();
}

// The client takes the words "not found" for an absent devbox, whatever the code.
HttpResponse Refuse(const Error& error) {
  HttpResponse response = ErrorResponse(error);
  std::string message = ToUtf8(error.message);
  for (std::size_t at = 0; error.kind != ErrorKind::kNotFound &&
                           (at = AsciiLower(message).find("not found")) != message.npos;) {
    message.replace(at, std::string_view("not found").size(), "missing");
  }
  response.body = Envelope(response.status, message);
  return response;
}

HttpResponse Answer(const Result<Json>& data) {
  return data ? HttpResponse{.body = Envelope(200, "ok", *data)} : Refuse(data.error());
}

std::string_view PhaseOf(const WorkspaceRecord& record) {
  const std::string_view state = record.ShownState();
  if (state == "running" || state == "configuring") return "Running";
  if (record.operation == nullptr) return "Paused";
  const bool is_going_down =
      state == "stopping" || state == "pausing" || state == "archiving" || state == "deleting";
  return is_going_down ? "Pausing" : "Pending";
}

Json Describe(const Storage& storage, const WorkspaceRecord& record) {
  JsonWriter json;
  json.BeginObject().Member("name", record.identity.user);
  json.Key("state").BeginObject().Member("phase", PhaseOf(record)).EndObject();
  json.Member("creationTimestamp", FormatTime(record.created_at));
  if (record.ShownState() == "deleting") json.Member("deletionTimestamp", FormatTime(Now()));
  return json.Member("gateway", DescribeGateway(storage, record)).EndObject().TakeJson();
}

WorkspaceService::Found WithDevbox(const Storage& storage, Respond respond) {
  return [&storage, respond = std::move(respond)](const Result<WorkspaceRecord>& found) mutable {
    respond(found ? Answer(Describe(storage, *found)) : Refuse(found.error()));
  };
}

const Project& CallerOf(const HttpRequest& request) {
  return std::any_cast<const Project&>(request.caller);
}

Result<WorkspaceRecord> Find(const WorkspaceService& workspaces, const HttpRequest& request) {
  TRY(CheckOwnerName(request.captures[0], "name"));
  Result<WorkspaceRecord> found = workspaces.Find(
      {.project = CallerOf(request).name, .app = kApp, .user = request.captures[0]});
  return Is(found, ErrorKind::kNotFound) ? Fail(kAbsent, ErrorKind::kNotFound) : std::move(found);
}

Result<std::unique_ptr<Stream>> Call(WorkspaceService& workspaces, const HttpRequest& request,
                                     JsonWriter call) {
  return workspaces.Call(CallerOf(request), TRY(Find(workspaces, request)).id, TRY(EndCall(call)));
}

// The work directory is the volume under a second name.
Json SettingsFor(const Blueprint& blueprint, const WorkspaceOptions& options) {
  std::string directory = kUsualDirectory;
  for (const char* name : {"CODEX_GATEWAY_CWD", "FASTGPT_WORKDIR"}) {
    if (blueprint.environment.contains(name)) directory = blueprint.environment.at(name);
  }
  JsonWriter json = blueprint.BeginSettings(options);
  if (directory != kVolumePath)
    json.Key("mounts").BeginArray().BeginObject().Member("path", directory).EndObject().EndArray();
  return json.EndObject().TakeJson();
}

Handled Create(const Storage& storage, WorkspaceService& workspaces, HttpRequest request,
               Respond respond) {
  const Json body = TRY(TakeBody(request));
  const Project project = CallerOf(request);
  const std::string name = TRY(TextOf(body, "name"));
  const WorkspaceIdentity identity{project.name, kApp, name};
  TRY(CheckOwnerName(identity.user, "name"));
  TRY(workspaces.CheckUsable(project, kApp));
  const auto blueprint = std::make_shared<Blueprint>();
  blueprint->cpu_cores = TRY(QuantityOf(body, "cpu"));
  blueprint->memory = TRY(SizeOf(body, "memory"));
  blueprint->disk = TRY(SizeOf(body, "storageLimit"));
  blueprint->environment = TRY(ParseEnvironment(TRY(MemberOf(body, "env", Json::Kind::kObject))));

  const auto made = std::make_shared<WorkspaceRecord>();
  auto sequence = std::make_unique<Sequence>(
      workspaces.context().loop,
      [&storage, made, blueprint, respond = std::move(respond)](const Result<>& outcome) mutable {
        respond(outcome ? Answer(Describe(storage, *made)) : Refuse(outcome.error()));
      });
  blueprint->ChooseImage(workspaces.context(), *sequence, TRY(TextOf(body, "image")));
  sequence->Add([&workspaces, project, identity, blueprint, made](Done<> done) {
    return workspaces.Ensure(
        project, identity, SettingsFor(*blueprint, workspaces.context().options),
        Keeping<WorkspaceRecord>(std::move(done),
                                 [made](WorkspaceRecord record) { *made = std::move(record); }));
  });
  return sequence;
}

Handled Get(const Storage& storage, WorkspaceService& workspaces, const HttpRequest& request,
            Respond respond) {
  respond(Answer(Describe(storage, TRY(Find(workspaces, request)))));
  return nullptr;
}

template <WorkspaceState kGoal>
Handled Reach(const Storage& storage, WorkspaceService& workspaces, const HttpRequest& request,
              Respond respond) {
  return workspaces.Reach(CallerOf(request), TRY(Find(workspaces, request)).id, {.goal = kGoal},
                          WithDevbox(storage, std::move(respond)));
}

Json DescribeCommand(const Json& record) {
  std::string errors = record["stderr"].String();
  if (const std::string cause = record["error"]["message"].String(); !cause.empty())
    errors +=
        fmt::format("{}sandlot: {}\n", errors.empty() || errors.ends_with('\n') ? "" : "\n", cause);
  JsonWriter json;
  json.BeginObject().Member("exitCode", ParseNumber<int>(record["exit_code"].text()).value_or(-1));
  json.Member("stdout", record["stdout"].String()).Member("stderr", errors);
  return json.Member("executedAt", record["started_at"].String()).EndObject().TakeJson();
}

// Node's fetch waits 300 s for a head, so a long command gets one early, and then blanks.
class Execution final : public Operation {
 public:
  Execution(EventLoop& loop, std::unique_ptr<Stream> stream, Respond respond)
      : stream_(std::move(stream)), respond_(std::move(respond)), silence_(loop) {
    stream_->Listen({.on_result = [this](const Result<Json>& record) {
      silence_.Cancel();
      HttpResponse response = record ? Answer(DescribeCommand(*record)) : Refuse(record.error());
      if (!respond_) return body_->Append(response.body, /*is_last=*/true);
      std::exchange(respond_, nullptr)(std::move(response));
    }});
    silence_.Start(kLongestSilence, [this] {
      body_->heartbeat = " ";
      std::exchange(respond_, nullptr)(HttpResponse{.live = body_});
    });
  }

 private:
  std::unique_ptr<Stream> stream_;
  Respond respond_;
  std::shared_ptr<LiveBody> body_ = std::make_shared<LiveBody>();
  Timer silence_;
};

Handled Exec(WorkspaceService& workspaces, HttpRequest request, Respond respond) {
  const Json body = TRY(TakeBody(request));
  const std::vector<std::string> words = TRY(WordsOf(body, "command"));
  if (words.empty()) return Invalid("command is missing");
  const std::uint64_t seconds =
      TRY(CountOf(body, "timeoutSeconds", static_cast<std::uint64_t>(kLongestCommand.count())))
          .value_or(0);
  const std::string input = TRY(MemberOf(body, "stdin", Json::Kind::kString)).String();
  const WorkspaceContext& context = workspaces.context();
  JsonWriter call = BeginCommandCall("exec -- " + ShellWords(words),
                                     seconds > 0 ? Seconds(seconds) : context.options.timeout,
                                     kKeptOutput.bytes());
  call.Member("stdin", !input.empty());
  std::unique_ptr<Stream> stream = TRY(Call(workspaces, request, std::move(call)));
  if (!input.empty()) {
    stream->Send(Part::kData, input);
    stream->Send(Part::kEnd);
  }
  return std::make_unique<Execution>(context.loop, std::move(stream), std::move(respond));
}

Result<std::unique_ptr<BodySink>> BeginWrite(WorkspaceService& workspaces,
                                             const HttpRequest& request) {
  JsonWriter call =
      TRY(BeginWideCall("write", Paths::kLiteral, {{"path", QueryValue(request, "path")}}));
  if (const std::string mode = QueryValue(request, "mode"); !mode.empty())
    call.Member("mode", TRY(ParseMode(mode)));
  return BeginUploadRelay(TRY(Call(workspaces, request, std::move(call))));
}

Handled FinishWrite(HttpRequest request, Respond respond) {
  std::unique_ptr<Stream> stream = TRY(FinishUploadRelay(request));
  return AwaitResult(std::move(stream), [name = request.captures[0], respond = std::move(respond)](
                                            const Result<Json>& file) mutable {
    if (!file) return respond(Refuse(file.error()));
    JsonWriter json;
    json.BeginObject().Member("name", name).Member("path", (*file)["path"]);
    json.Member("sizeBytes", (*file)["size"]).Member("mode", "0" + (*file)["mode"].String());
    respond(Answer(json.Member("uploadedAt", FormatTime(Now())).EndObject().TakeJson()));
  });
}

Handled Read(WorkspaceService& workspaces, HttpRequest request, Respond respond) {
  const std::string path = QueryValue(request, "path");
  std::unique_ptr<Stream> stream =
      TRY(Call(workspaces, request, TRY(BeginWideCall("read", Paths::kLiteral, {{"path", path}}))));
  return RespondWithFile(std::move(stream), std::move(request),
                         {.name = path.substr(path.rfind('/') + 1)}, std::move(respond));
}

}  // namespace

void AddDevboxRoutes(Router& router, Storage& storage, WorkspaceService& workspaces,
                     const std::string& api_key) {
  const auto add = [&](Route route) {
    route.path.insert(0, "/api/v1/devbox");
    route.refuse = Refuse;
    route.authorize = [&storage, api_key](HttpRequest& request) -> Result<> {
      request.caller =
          TRY(storage.projects().Authenticate(request.BearerToken().value_or(""), api_key));
      return {};
    };
    router.Add(std::move(route));
  };
  const auto with = [&](auto handle) { return std::bind_front(handle, std::ref(workspaces)); };
  const auto describing = [&](auto handle) {
    return std::bind_front(handle, std::cref(storage), std::ref(workspaces));
  };
  AddGatewayRoute(router, storage, workspaces);
  using enum WorkspaceState;
  add({.method = "POST", .handle = describing(Create)});
  add({.method = "GET", .path = "/{}", .handle = describing(Get)});
  add({.method = "DELETE", .path = "/{}", .handle = describing(Reach<kDeleted>)});
  add({.method = "POST", .path = "/{}/pause", .handle = describing(Reach<kStopped>)});
  add({.method = "POST", .path = "/{}/resume", .handle = describing(Reach<kRunning>)});
  add({.method = "POST", .path = "/{}/exec", .handle = with(Exec)});
  add({.method = "POST",
       .path = "/{}/files/upload",
       .open_sink = with(BeginWrite),
       .handle = FinishWrite});
  add({.method = "GET", .path = "/{}/files/download", .handle = with(Read)});
  add({.method = "*", .path = "/{...}", .handle = [](const HttpRequest&, Respond) -> Handled {
         return Fail("Sandlot has no such route of the Devbox API", ErrorKind::kUnsupported);
       }});
}

}  // namespace sandlot
