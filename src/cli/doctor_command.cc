#include <fmt/core.h>
#include <linux/landlock.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <filesystem>
#include <functional>

#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "cli/workspace_host.h"
#include "jail/identity.h"
#include "jail/mounts.h"
#include "store/postgres_connection.h"

namespace sandlot {
namespace {

constexpr std::string_view kContainerFix =
    "in Docker, run as root with --cap-add SYS_ADMIN --security-opt apparmor=unconfined; where "
    "those cannot be had, isolation = \"basic\" is weaker and needs neither";

struct Check {
  std::string_view name;
  std::function<Result<std::string>()> probe;
  std::string fix;
};

// In a process of its own, since probes enter namespaces and drop privileges.
Result<std::string> ProbeApart(const Check& check) {
  const UniqueFd note(::memfd_create("finding", MFD_CLOEXEC));
  const pid_t pid = note ? ::fork() : -1;
  if (pid < 0) return SystemError("start the check");
  if (pid == 0) {
    const Result<std::string> finding = check.probe();
    std::ignore = WriteAll(note.get(), finding ? *finding : finding.error().message, "");
    ::_exit(finding ? 0 : 1);
  }
  int status = 1;
  ::waitpid(pid, &status, 0);
  ::lseek(note.get(), 0, SEEK_SET);
  std::string text = ToUtf8(TRY(ReadAll(note.get(), "the finding")));
  if (status == 0) return text;
  return Fail(text.empty() ? "the check was cut short" : text);
}

// Prints each as it comes.
class Findings {
 public:
  explicit Findings(const Output& output) : output_(output) {}

  Result<> Try(const Check& check) {
    const Result<std::string> finding = ProbeApart(check);
    if (finding) return Note("ok", check.name, *finding);
    is_healthy_ = false;
    return Note("MISSING", check.name, finding.error().message, check.fix);
  }

  Result<> Note(std::string_view status, std::string_view name, std::string_view finding,
                std::string_view fix = "") {
    JsonWriter json;
    json.BeginObject().Member("name", name).Member("status", AsciiLower(status));
    json.Member("finding", finding);
    if (!fix.empty()) json.Member("fix", fix);
    checks_.push_back(json.EndObject().TakeJson());
    TRY(output_.Text(fmt::format("{:<9}{:<17}{}\n", status, name, finding)));
    return output_.Text(fix.empty() ? "" : fmt::format("{:<26}fix: {}\n", "", fix));
  }

  bool is_healthy() const { return is_healthy_; }

  Result<int> Finish() const {
    JsonWriter json;
    json.BeginObject().Member("healthy", is_healthy_).Key("checks").Array(checks_).EndObject();
    return output_.Finish(json.TakeJson(), "", is_healthy_ ? 0 : kWorkFailed);
  }

 private:
  const Output& output_;
  std::vector<Json> checks_;
  bool is_healthy_ = true;
};

Result<std::string> ProbeKernel() {
  utsname system{};
  ::uname(&system);
  // The newest call that we depend on.
  if (::close_range(~0U, ~0U, 0) != 0) return SystemError("use close_range on", system.release);
  if (!Exists("/proc/sys/kernel/ns_last_pid")) return Fail("no CONFIG_CHECKPOINT_RESTORE");
  return fmt::format("Linux {}", system.release);
}

Result<std::string> ProbeUserNamespace(const Settings& settings) {
  TRY(UncoverKernelFileSystems());
  TRY(MakeUserNamespace(settings.first_host_id));
  if (::geteuid() != 0) return "guests use this user's subordinate ids";
  return fmt::format("guests use host ids from {}", settings.first_host_id);
}

Result<std::string> ProbeCgroups(const Settings& settings) {
  std::ignore = UncoverKernelFileSystems();  // Its failure belongs to the check above.
  const Hierarchy memory = TRY(FindOwnHierarchies()).front();
  const auto tree = TRY(CgroupTree::Create(settings.limits.memory));
  TRY(tree->MakeSlot(0, {.memory = settings.limits.memory, .cpu_cores = 1, .processes = 1}));
  return fmt::format("{} with memory, pids and cpu, beneath {}", memory.v1 ? "v1" : "v2",
                     memory.path);
}

Result<std::string> ProbeSeccomp() {
  const SyscallFilter filter = TRY(CompileServerFilter());
  TRY(ApplyFilter(filter));
  return "system calls are limited to an allowlist";
}

Result<std::string> ProbeLandlock() {
  const long version =
      ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < 0) return SystemError("use Landlock");
  return fmt::format("version {}", version);
}

Result<std::string> ProbeImage(const Settings& settings) {
  std::string path = TRY(LayeredImagePath(PlanOf(settings)));
  if (!Exists(path)) return SystemError("find", path);
  return path;
}

Result<std::string> ProbeLanguage(const Settings& settings, Language language) {
  const std::unique_ptr<Engine> engine = TRY(Engine::Start(settings, TRY(ProbeImage(settings))));
  TRY(DropDaemonPrivileges(settings.first_host_id));
  const std::string version = TRY(engine->Prove(language));
  return fmt::format("{} ran in {}", version, engine->DescribeSandbox(language));
}

// Beside the data directory's own workspaces, since its file system matters.
Result<std::string> ProbeWorkspaces(Settings settings) {
  if (!settings.workspaces.enabled) return "turned off (workspaces.enabled)";
  if (settings.is_basic() && settings.workspaces.backend == "native")
    return "none, with basic isolation";
  if (ProviderOptions* provider = settings.hosted.Find(settings.workspaces.backend))
    *provider =
        TRY(CompleteProvider(settings, settings.workspaces.backend));  // From the real vault.
  settings.storage = {.directory = settings.storage.directory + "/doctor-" + RandomHex(4)};
  const std::string& name = settings.workspaces.backend;
  UniqueFd lock = TRY(LockDataDirectory(settings.storage.directory));
  EventLoop loop;
  const Result<> proven = [&]() -> Result<> {
    const WorkspaceHost host(loop, settings, TRY(ProbeImage(settings)), PassingOwnership(), {name});
    const auto storage = TRY(Storage::Open(loop, settings.storage, std::move(lock), ::geteuid()));
    Dialer dialer(loop, TRY(EgressPolicy::From(settings.network)));
    return ProveWorkspaces(
        WorkspaceService(loop, *storage, dialer, host.backends(), settings.workspaces).context());
  }();
  std::error_code ignored;
  std::filesystem::remove_all(settings.storage.directory, ignored);
  TRY(proven);
  if (settings.hosted.Find(name) != nullptr)
    return "one started; processes are not limited, and disk_mib holds only if the provider "
           "enforces it";
  if (name == "docker")
    return "one started; disk_mib and workspaces.total_memory_mib are not enforced";
  if (name == "kubernetes") {
    return "one started; disk_mib holds only if the storage class enforces it, processes only by "
           "the nodes' podPidsLimit, "
           "and the network policy only if the cluster enforces those";
  }
  return settings.native_workspaces.disk == "image"
             ? "one started, with a disk whose size the kernel enforces"
             : "one started; the sizes of disks are polled, not enforced";
}

Result<std::string> ProbeDatabase(const std::string& url) {
  constexpr Seconds kPatience{10};
  const SqlRows rows = TRY(
      TRY(PostgresConnection::Open(url, kPatience)).Query("SHOW server_version", {}, kPatience));
  return "PostgreSQL " + rows.at(0)[0];
}

Result<std::string> ProbeBucket(const BucketOptions& options) {
  const std::shared_ptr<Bucket> bucket = TRY(Bucket::Open(options));
  const std::string key = "doctor-" + RandomHex(8);
  TRY(bucket->Put(key, "probe"));
  TRY(bucket->Get(key));
  TRY(bucket->Remove(key));
  return bucket->place() + " can be listed, written and read";
}

std::string FixForRuns(const Settings& settings) {
  const std::string& backend = settings.runs_backend;
  if (backend == "docker")
    return "start Docker 20.10 or later, and name it in DOCKER_HOST or docker.host; this user must "
           "be able to reach it";
  if (backend == "kubernetes")
    return "name the cluster in KUBECONFIG, with the rights in docs/kubernetes.md, and give it "
           "what `sandlot image export` writes";
  if (backend == "lambda")
    return "give a key with the rights in docs/hosted-runs.md, and check aws.region and "
           "backend_url";
  if (settings.is_basic())
    return "run as root with a container's default capabilities, and with a data directory that "
           "allows programs and devices";
  return fmt::format("a security module may forbid the step above; {}", kContainerFix);
}

std::vector<Check> LayersFor(const Settings& settings) {
  const Check image{"image", [&] { return ProbeImage(settings); }, "run `sandlot image build`"};
  if (settings.runs_backend != "native") return {image};
  const Check seccomp{"seccomp", ProbeSeccomp, "use a kernel with CONFIG_SECCOMP_FILTER"};
  const Check kernel{"kernel", ProbeKernel,
                     "use Linux 5.10 or later, configured as distributions do"};
  if (settings.is_basic()) {
    return {kernel,
            {"landlock", ProbeLandlock,
             "use Linux 5.14 or later with Landlock on, and a seccomp profile that allows it"},
            seccomp,
            image};
  }
  const bool root = ::geteuid() == 0;
  return {
      kernel,
      {"user namespaces", [&] { return ProbeUserNamespace(settings); },
       root ? fmt::format("user.max_user_namespaces must be above 0; {}", kContainerFix)
            : "install uidmap, and get ids with `sudo usermod --add-subuids 100000-165535 "
              "--add-subgids 100000-165535 $USER` (or another free range); or run as root"},
      {"cgroups", [&] { return ProbeCgroups(settings); },
       root ? fmt::format("start under `systemd-run --scope -p Delegate=yes`; {}", kContainerFix)
            : "start under `systemd-run --user --scope -p Delegate=yes` on cgroup v2; or run as "
              "root"},
      seccomp,
      image};
}

}  // namespace

Result<int> DoctorCommand(const Settings& settings, const Output& output) {
  SetLogLevel(LogLevel::kWarning);
  Findings findings(output);
  for (const Check& check : LayersFor(settings)) TRY(findings.Try(check));
  if (settings.is_basic() && settings.runs_backend == "native")
    TRY(findings.Note("WEAKER", "isolation", fmt::format("basic: {}", kWhatBasicGivesUp)));
  if (!findings.is_healthy()) return findings.Finish();
  for (const Language language : {Language::kPython, Language::kJavaScript}) {
    const Check check{NameOf(language), [&] { return ProbeLanguage(settings, language); },
                      FixForRuns(settings)};
    TRY(findings.Try(check));
  }
  const StorageOptions& storage = settings.storage;
  const Check database{"database", std::bind_front(ProbeDatabase, storage.database),
                       "correct `database`"};
  const Check blobs{"blobs", std::bind_front(ProbeBucket, storage.blobs),
                    "correct `blobs`, s3.endpoint or the AWS variables; the bucket must exist"};
  if (!storage.database.empty()) TRY(findings.Try(database));
  if (!storage.blobs.url.empty()) TRY(findings.Try(blobs));
  const Check workspaces{
      "workspaces", [&] { return ProbeWorkspaces(settings); },
      "as it says above; or set workspaces.enabled = false, since runs work without them"};
  TRY(findings.Try(workspaces));
  return findings.Finish();
}

}  // namespace sandlot
