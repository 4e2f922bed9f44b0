#include <fmt/core.h>

#include "api/opensandbox/sandbox_door.h"
#include "api/provider/blueprint.h"
#include "api/provider/requests.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::uint64_t kShortestLife = 60;
constexpr std::uint64_t kLongestLife = 100ULL * 365 * 86400;
// Its processes are to run until it is deleted, so this is the most that a workspace can have.
constexpr std::uint64_t kSandboxIdleSeconds = 365ULL * 86400;

struct WantedMount {
  Json place;  // The members of a mount that need no volume.
  std::string claim;
  bool may_create = true;
  bool goes_with_sandbox = false;
  MiB size;
  Volumes::Ensured ensured;
};

Result<WantedMount> ParseVolume(const Json& volume) {
  using enum Json::Kind;
  const Json host = TRY(MemberOf(volume, "host", kObject));
  const Json claim = TRY(MemberOf(volume, "pvc", kObject));
  if (!volume["ossfs"].is(kNull)) return Fail("ossfs is not supported", ErrorKind::kUnsupported);
  if (host.is(kNull) == claim.is(kNull)) return Invalid("a volume has either host or pvc");
  const std::string sub_path = TRY(TextOf(volume, "subPath"));
  if (sub_path.starts_with('/')) return Invalid("subPath must be relative");

  JsonWriter place;
  place.BeginObject().Member("path", TRY(TextOf(volume, "mountPath"))).Member("sub_path", sub_path);
  place.Member("read_only", TRY(MemberOf(volume, "readOnly", kBoolean)).text() == "true");
  if (!host.is(kNull)) place.Member("host_path", TRY(TextOf(host, "path")));
  WantedMount wanted{.place = place.EndObject().TakeJson()};
  wanted.claim = TRY(TextOf(claim, "claimName"));
  wanted.may_create = TRY(MemberOf(claim, "createIfNotExists", kBoolean)).text() != "false";
  wanted.goes_with_sandbox =
      TRY(MemberOf(claim, "deleteOnSandboxTermination", kBoolean)).text() == "true";
  wanted.size = TRY(SizeOf(claim, "storage"));
  if (!claim.is(kNull) && wanted.claim.empty()) return Invalid("pvc.claimName is missing");
  return wanted;
}

// Responding may destroy this, so it comes last.
class Creation final : public Operation {
 public:
  Creation(SandboxDoor& door, Project project) : door_(door), project_(std::move(project)) {}

  Result<> Read(const Json& body, Labels labels) {
    using enum Json::Kind;
    if (!body["snapshotId"].is(kNull))
      return Fail("snapshots are not supported", ErrorKind::kUnsupported);
    reference_ = TRY(TextOf(TRY(MemberOf(body, "image", kObject)), "uri"));
    if (reference_.empty()) return Invalid("image.uri is missing");
    const std::optional<std::uint64_t> life = TRY(CountOf(body, "timeout", kLongestLife));
    if (life && *life < kShortestLife)
      return Invalid(fmt::format("timeout must be at least {} seconds, or null", kShortestLife));
    sandbox_ = {.id = NewId(kWorkspaceIdPrefix),
                .project = project_.name,
                .created_at = Now(),
                .expires_at = ExpiryAfter(Now(), Seconds(life.value_or(0))),
                .labels = std::move(labels)};
    TRY(ReadResources(TRY(MemberOf(body, "resourceLimits", kObject))));
    blueprint_.environment = TRY(ParseEnvironment(TRY(MemberOf(body, "env", kObject))));
    blueprint_.entrypoint = TRY(WordsOf(body, "entrypoint"));
    if (const Json policy = TRY(MemberOf(body, "networkPolicy", kObject)); policy.Items().Next())
      policy_ = TRY(EgressRules::Parse(policy)).ToJson();
    for (auto items = TRY(MemberOf(body, "volumes", kArray)).Items(); auto item = items.Next();) {
      if (mounts_.size() <= kMostMounts) mounts_.push_back(TRY(ParseVolume(item->value)));
    }
    // Before any volume is made for it.
    TRY(door_.workspaces().CheckUsable(project_, kSandboxApp));
    TRY(CheckSettings(options(), Settings()));
    return {};
  }

  std::optional<HttpResponse> RefuseVolumes() const {
    for (const WantedMount& mount : mounts_) {
      if (mount.claim.empty()) {
        const auto found = FindHostDirectory(door_.host_paths(), mount.place["host_path"].String());
        if (!found)
          return SandboxRefusal(400, "VOLUME::HOST_PATH_NOT_ALLOWED", found.error().message);
      } else if (!mount.may_create) {
        const Result<Volume> found = door_.workspaces().volumes().Get(project_.name, mount.claim);
        if (Is(found, ErrorKind::kNotFound))
          return SandboxRefusal(400, "VOLUME::PVC_NOT_FOUND", found.error().message);
      }
    }
    return std::nullopt;
  }

  void Start(Respond respond) {
    respond_ = std::move(respond);
    auto sequence =
        std::make_unique<Sequence>(door_.loop(), std::bind_front(&Creation::Finish, this));
    blueprint_.ChooseImage(door_.workspaces().context(), *sequence, reference_);
    for (WantedMount& mount : mounts_) {
      if (!mount.claim.empty())
        sequence->Add(std::bind_front(&Creation::EnsureVolume, this, &mount));
    }
    sequence->Add(std::bind_front(&Creation::Record, this));
    sequence->Add([this](Done<> done) {
      door_.sandboxes().SweepBy(sandbox_.expires_at);
      return door_.workspaces().Ensure(
          project_, {project_.name, kSandboxApp, sandbox_.id}, Settings(),
          Keeping<WorkspaceRecord>(std::move(done), [](const WorkspaceRecord&) {}), sandbox_.id);
    });
    work_ = std::move(sequence);
  }

 private:
  const WorkspaceOptions& options() const { return door_.workspaces().context().options; }

  Result<> ReadResources(const Json& limits) {
    if (TRY(QuantityOf(limits, "gpu")) > 0)
      return Fail("sandboxes have no GPUs here", ErrorKind::kUnsupported);
    blueprint_.cpu_cores = TRY(QuantityOf(limits, "cpu"));
    blueprint_.memory = TRY(SizeOf(limits, "memory"));
    blueprint_.disk =
        std::max(TRY(SizeOf(limits, "disk")), TRY(SizeOf(limits, "ephemeral-storage")));
    return {};
  }

  Json Settings() const {
    JsonWriter json = blueprint_.BeginSettings(options());
    json.Member("idle_seconds", kSandboxIdleSeconds).Member("egress", policy_);
    std::string backend;
    json.Key("mounts").BeginArray();
    for (const WantedMount& mount : mounts_) {
      const Volume& volume = mount.ensured.volume;
      json.BeginObject().Splice(mount.place);
      if (!volume.id.empty()) {
        json.Member("disk", volume.id).Member("disk_mib", volume.size.count);
        backend = volume.backend;
      }
      json.EndObject();
    }
    json.EndArray();
    // It stays where its volumes are, whatever becomes the default.
    if (!backend.empty()) json.Member("backend", backend);
    return json.EndObject().TakeJson();
  }

  Result<std::unique_ptr<Operation>> EnsureVolume(WantedMount* mount, Done<> done) {
    const auto keep = [mount](Volumes::Ensured ensured) { mount->ensured = std::move(ensured); };
    return door_.workspaces().volumes().Ensure(project_.name, mount->claim, mount->size,
                                               Keeping<Volumes::Ensured>(std::move(done), keep));
  }

  void NoteDetails() {
    JsonWriter json;
    json.BeginObject().Member("image", reference_).Key("entrypoint").Array(blueprint_.entrypoint);
    json.Key("own_volumes").BeginArray();
    for (const WantedMount& mount : mounts_) {
      if (mount.goes_with_sandbox && mount.ensured.is_new) json.Value(mount.claim);
    }
    sandbox_.details = json.EndArray().EndObject().TakeJson();
  }

  std::unique_ptr<Operation> Record(Done<> done) {
    NoteDetails();
    return door_.workers().Run(std::bind_front(&Sandboxes::Insert, &door_.sandboxes(), sandbox_),
                               std::move(done));
  }

  void Finish(const Result<>& outcome) {
    if (outcome) return std::exchange(respond_, nullptr)(DescribeSandbox(sandbox_, 202));
    NoteDetails();
    work_ = door_.sandboxes().Remove(sandbox_, [this, error = outcome.error()](const Result<>&) {
      std::exchange(respond_, nullptr)(std::unexpected(error));
    });
  }

  SandboxDoor& door_;
  Project project_;
  SandboxRecord sandbox_;
  std::string reference_;
  Blueprint blueprint_;
  Json policy_;
  std::vector<WantedMount> mounts_;
  Respond respond_;
  std::unique_ptr<Operation> work_;
};

}  // namespace

Handled CreateSandbox(SandboxDoor& door, HttpRequest request, Respond respond) {
  const Json body = TRY(TakeBody(request));
  Result<Labels> labels = PatchLabels({}, TRY(MemberOf(body, "metadata", Json::Kind::kObject)));
  if (!labels)
    return Reply(respond,
                 SandboxRefusal(400, "SANDBOX::INVALID_METADATA_LABEL", labels.error().message));
  auto creation = std::make_unique<Creation>(door, SandboxCaller(request));
  TRY(creation->Read(body, *std::move(labels)));
  if (std::optional<HttpResponse> refusal = creation->RefuseVolumes())
    return Reply(respond, *std::move(refusal));
  creation->Start(std::move(respond));
  return creation;
}

}  // namespace sandlot
