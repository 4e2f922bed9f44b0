#include <fmt/core.h>

#include "api/opensandbox/execd_files.h"
#include "api/opensandbox/sandbox_door.h"
#include "api/preview/file_relay.h"
#include "api/provider/requests.h"
#include "api/provider/wide_calls.h"
#include "base/text.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

constexpr std::size_t kLargestBatch = 10'000;
constexpr std::uint64_t kDeepestListing = 128;
constexpr std::uint64_t kListingPage = 100'000;
constexpr MiB kLargestListing{64};

Result<JsonWriter> BeginCallAt(std::string_view name, const std::string& path) {
  return BeginWideCall(name, Paths::kExpanded, {{"path", path}});
}

void WriteFileInfo(JsonWriter& json, const Json& entry) {
  const std::string type = entry["type"].String();
  json.BeginObject().Member("type", type == "link" ? "symlink" : type);
  json.Member("mode", ParseNumber<unsigned>(entry["mode"].String()).value_or(0));
  for (auto items = entry.Items(); const auto item = items.Next();) {
    if (item->name != "type" && item->name != "mode" && item->name != "name" &&
        item->name != "target")
      json.Member(item->name, item->value);
  }
  json.EndObject();
}

// Calls, one after another, up to the first that fails. What they write is the answer.
class Batch final : public Operation {
 public:
  enum class Reply : std::uint8_t { kEmpty, kObject, kArray };
  // It may add calls.
  using Take = std::function<Result<>(Batch&, const Result<Json>&)>;

  Batch(SandboxDoor& door, const HttpRequest& request, Reply reply, Respond respond)
      : door_(door),
        project_(SandboxCaller(request)),
        id_(request.captures[0]),
        sequence_(door.loop(), [this, reply,
                                respond = std::move(respond)](const Result<>& outcome) mutable {
          if (!outcome) return respond(RefuseFile(outcome.error()));
          if (reply == Reply::kEmpty) return respond(HttpResponse{.content_type = ""});
          respond(HttpResponse{
              .body = (reply == Reply::kArray ? json.EndArray() : json.EndObject()).Take()});
        }) {
    reply == Reply::kArray ? json.BeginArray() : json.BeginObject();
  }

  Result<> Add(const Json& call, Take take = nullptr) {
    if (++count_ > kLargestBatch)
      return Invalid(fmt::format("a request may name {} paths", kLargestBatch));
    AddUncounted(call, std::move(take));
    return {};
  }

  // For a second call on the same path.
  void AddUncounted(const Json& call, Take take = nullptr) {
    sequence_.Add([this, call, take = std::move(take)](Done<> done) -> Handled {
      return AwaitResult(TRY(door_.workspaces().Call(project_, id_, call)),
                         [this, take, done = std::move(done)](const Result<Json>& result) mutable {
                           if (take) return done(take(*this, result));
                           done(result ? Result<>() : std::unexpected(result.error()));
                         });
    });
  }

  JsonWriter json;
  std::size_t listed_bytes = 0;

 private:
  SandboxDoor& door_;
  Project project_;
  std::string id_;
  std::size_t count_ = 0;
  Sequence sequence_;
};

using Plan = Result<> (*)(HttpRequest&, Batch&);

SandboxDoor::Handler InBatch(Plan plan, Batch::Reply reply = Batch::Reply::kEmpty) {
  return [plan, reply](SandboxDoor& door, HttpRequest request, Respond respond) -> Handled {
    auto batch = std::make_unique<Batch>(door, request, reply, std::move(respond));
    TRY(plan(request, *batch));
    return batch;
  };
}

SandboxDoor::Handler WithPath(SandboxDoor::Handler handle) {
  return [handle = std::move(handle)](SandboxDoor& door, HttpRequest request, Respond respond) {
    if (!QueryValue(request, "path").empty())
      return handle(door, std::move(request), std::move(respond));
    return Reply(respond, SandboxRefusal(400, "MISSING_QUERY", "path is missing"));
  };
}

Result<> PlanInfo(HttpRequest& request, Batch& batch) {
  for (const std::string& path : QueryValues(request, "path")) {
    JsonWriter call = TRY(BeginCallAt("stat", path));
    TRY(batch.Add(TRY(EndCall(call)), [path](Batch& own, const Result<Json>& entry) -> Result<> {
      const Json found = TRY(entry);
      WriteFileInfo(own.json.Key(path), found);
      return {};
    }));
  }
  return {};
}

template <bool kTakesDirectories>
Result<> PlanRemovals(HttpRequest& request, Batch& batch) {
  for (const std::string& path : QueryValues(request, "path")) {
    JsonWriter call = TRY(BeginCallAt("delete", path));
    call.Member(kTakesDirectories ? "recursive" : "no_directory", true);
    TRY(batch.Add(TRY(EndCall(call)), [](Batch&, const Result<Json>& removed) -> Result<> {
      if (!Is(removed, ErrorKind::kNotFound)) TRY(removed);
      return {};
    }));
  }
  return {};
}

Result<> PlanMoves(HttpRequest& request, Batch& batch) {
  for (auto items = TRY(TakeBody(request, Json::Kind::kArray)).Items();
       const auto item = items.Next();) {
    const std::string from = TRY(TextOf(item->value, "src"));
    const std::string to = TRY(TextOf(item->value, "dest"));
    JsonWriter call = TRY(BeginWideCall("move", Paths::kExpanded, {{"from", from}, {"to", to}}));
    TRY(batch.Add(TRY(EndCall(call))));
  }
  return {};
}

template <bool kMakesDirectories>
Result<> PlanPermissions(HttpRequest& request, Batch& batch) {
  for (auto items = TRY(TakeBody(request)).Items(); const auto item = items.Next();) {
    JsonWriter make = TRY(BeginCallAt("mkdir", item->name));
    if (kMakesDirectories) batch.AddUncounted(TRY(EndCall(make)));
    TRY(batch.Add(TRY(PermissionsCall(item->name, item->value))));
  }
  return {};
}

Result<> PlanReplacements(HttpRequest& request, Batch& batch) {
  for (auto items = TRY(TakeBody(request)).Items(); const auto item = items.Next();) {
    const Json old = TRY(MemberOf(item->value, "old", Json::Kind::kString));
    if (old.String().empty()) return Invalid("old must not be empty");
    JsonWriter call = TRY(BeginCallAt("replace", item->name));
    call.Member("old", old).Member("new", TRY(MemberOf(item->value, "new", Json::Kind::kString)));
    call.Member("all", true).Member("may_miss", true);
    const auto count = [path = item->name](Batch& own, const Result<Json>& file) -> Result<> {
      const Json replaced = TRY(file)["replaced"];
      own.json.Key(path).BeginObject().Member("replacedCount", replaced).EndObject();
      return {};
    };
    TRY(batch.Add(TRY(EndCall(call)), count));
  }
  return {};
}

Handled Replace(SandboxDoor& door, HttpRequest request, Respond respond) {
  const bool is_verbose = AsciiLower(QueryValue(request, "verbose")) == "true";
  return InBatch(PlanReplacements, is_verbose ? Batch::Reply::kObject : Batch::Reply::kEmpty)(
      door, std::move(request), std::move(respond));
}

// Each page asks for the next.
Result<> AddListing(Batch& batch, const Json& members, bool has_directories,
                    const Json& offset = {}) {
  JsonWriter call;
  call.BeginObject().Splice(members).Member("offset", offset).Member("limit", kListingPage);
  const auto take = [members, has_directories](Batch& own, const Result<Json>& listed) -> Result<> {
    if (Is(listed, ErrorKind::kConflict)) return Invalid(listed.error().message);
    const Json page = TRY(listed);
    own.listed_bytes += page.text().size();
    if (own.listed_bytes > kLargestListing.bytes())
      return Fail(
          fmt::format("the list has over {} MiB; name a narrower path", kLargestListing.count),
          ErrorKind::kTooLarge);
    for (auto items = page["entries"].Items(); const auto item = items.Next();) {
      if (has_directories || item->value["type"].String() != "directory")
        WriteFileInfo(own.json, item->value);
    }
    const Json next = page["next_offset"];
    return next.is(Json::Kind::kNumber) ? AddListing(own, members, has_directories, next)
                                        : Result<>();
  };
  return batch.Add(TRY(EndCall(call)), take);
}

Result<> PlanSearch(HttpRequest& request, Batch& batch) {
  JsonWriter call = TRY(BeginCallAt("list", QueryValue(request, "path")));
  call.Member("pattern", ToUtf8(QueryValue(request, "pattern")));
  return AddListing(batch, TRY(EndCall(call)), /*has_directories=*/false);
}

Result<> PlanListing(HttpRequest& request, Batch& batch) {
  const std::uint64_t depth = TRY(QueryCount(request, "depth", 1));
  if (depth == 0) return {};
  JsonWriter call = TRY(BeginCallAt("list", QueryValue(request, "path")));
  call.Member("depth", std::min(depth, kDeepestListing));
  return AddListing(batch, TRY(EndCall(call)), /*has_directories=*/true);
}

Handled DownloadFile(SandboxDoor& door, HttpRequest request, Respond respond) {
  const std::string path = QueryValue(request, "path");
  JsonWriter call = TRY(BeginCallAt("read", path));
  call.Member("skipped_lines",
              std::max<std::uint64_t>(TRY(QueryCount(request, "offset", 1)), 1) - 1);
  call.Member("lines", TRY(QueryCount(request, "limit", 0)));
  std::unique_ptr<Stream> stream = TRY(door.Call(request, TRY(EndCall(call))));
  auto in_their_shape = [respond = std::move(respond)](Result<HttpResponse> response) mutable {
    if (!response) return respond(RefuseFile(response.error()));
    if (response->status == 416)
      response->body = SandboxRefusal(416, "UNKNOWN", "the range lies outside the file").body;
    respond(std::move(response));
  };
  return RespondWithFile(std::move(stream), std::move(request),
                         {.name = path.substr(path.rfind('/') + 1)}, std::move(in_their_shape));
}

}  // namespace

HttpResponse RefuseFile(const Error& error) {
  if (error.kind == ErrorKind::kNotFound)
    return SandboxRefusal(404, "FILE_NOT_FOUND", error.message);
  if (error.kind == ErrorKind::kConflict || error.kind == ErrorKind::kForbidden)
    return SandboxRefusal(500, "RUNTIME_ERROR", error.message);
  return RefuseInSandbox(error);
}

Result<unsigned> ModeIn(const Json& permissions) {
  const std::string digits = std::to_string(TRY(CountOf(permissions, "mode", 7777)).value_or(0));
  unsigned mode = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), mode, 8).ptr ==
      digits.data() + digits.size())
    return mode;
  return Invalid("mode must be octal digits, such as 755");
}

Result<Json> PermissionsCall(const std::string& path, const Json& permissions) {
  JsonWriter call = TRY(BeginCallAt("chmod", path));
  call.Member("mode", TRY(ModeIn(permissions))).Member("owner", TRY(TextOf(permissions, "owner")));
  return EndCall(call.Member("group", TRY(TextOf(permissions, "group"))));
}

void AddExecdFileRoutes(SandboxDoor& door) {
  using enum Batch::Reply;
  door.AddExecd("GET", "/files/info", WithPath(InBatch(PlanInfo, kObject)));
  door.AddExecd("GET", "/files/download", WithPath(DownloadFile));
  door.AddExecd("GET", "/files/search", WithPath(InBatch(PlanSearch, kArray)));
  door.AddExecd("DELETE", "/files", WithPath(InBatch(PlanRemovals<false>)));
  door.AddExecd("POST", "/files/mv", InBatch(PlanMoves));
  door.AddExecd("POST", "/files/permissions", InBatch(PlanPermissions<false>));
  door.AddExecd("POST", "/files/replace", Replace);
  door.AddExecd("GET", "/directories/list", WithPath(InBatch(PlanListing, kArray)));
  door.AddExecd("POST", "/directories", InBatch(PlanPermissions<true>));
  door.AddExecd("DELETE", "/directories", WithPath(InBatch(PlanRemovals<true>)));
}

}  // namespace sandlot
