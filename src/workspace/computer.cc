#include "workspace/computer.h"

#include <fmt/core.h>

#include "base/json_writer.h"
#include "channel/agent.h"
#include "workspace/support.h"
#include "workspace/surroundings.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

// The agent times scripts itself; this is for an agent that does not answer.
constexpr Seconds kAgentPatience{300};
constexpr Seconds kBriefCallPatience{5};
constexpr std::size_t kLargestReport = 256 << 10;

Json Bounded(const Json& report) {
  return report.text().size() <= kLargestReport ? report : Json::FromTrustedText("{}");
}

Json PruneCall(const std::vector<SkillVersion>& skills) {
  JsonWriter json;
  json.BeginObject().Member("call", "skills").Key("keep").BeginArray();
  for (const SkillVersion& skill : skills) json.Value(skill.Directory());
  return json.EndArray().EndObject().TakeJson();
}

std::string PathOf(const SkillVersion& skill) {
  return fmt::format("{}/{}", kSkillsDirectory, skill.Directory());
}

}  // namespace

Computer::Computer(const WorkspaceContext& context, WorkspaceSettings settings,
                   const WorkspaceCapabilities& can, BootedWorkspace booted, Callback on_lost)
    : context_(context),
      settings_(std::move(settings)),
      can_(can),
      channel_(context.loop, std::move(booted.channel), std::move(on_lost)),
      proxy_socket_(std::move(booted.proxy_socket)),
      proxy_(context.dialer),
      deadline_(context.loop) {
  proxy_.LiftQuotas();
}

Result<> Computer::Connect() {
  TRY(CheckNetwork(can_, settings_));
  proxy_.Bar(settings_.has_network ? "" : "this workspace's network has been turned off");
  proxy_.Restrict(settings_.egress);
  if (!settings_.has_network || std::exchange(has_proxy_, true)) return {};
  if (proxy_socket_) return proxy_.Listen(std::move(proxy_socket_));
  proxy_link_.emplace(context_.loop, channel_, std::bind_front(&EgressProxy::Adopt, &proxy_));
  return {};
}

void Computer::Prepare(Provisions provisions, Done<Preparation> done) {
  provisions.settings.limits = settings_.limits;
  provisions.settings.run_as = settings_.run_as;
  settings_ = provisions.settings;
  startup_ = {};
  not_installed_.clear();
  prepared_ = std::move(done);
  preparing_since_ = Clock::now();
  preparing_ = std::make_unique<Sequence>(
      context_.loop, [this, skills = provisions.skills](const Result<>& result) {
        if (!result) return InterruptPreparing(result.error());
        deadline_.Cancel();
        preparing_.reset();
        std::exchange(prepared_,
                      nullptr)(Preparation{.startup = startup_, .skills = DescribeSkills(skills)});
      });
  preparing_->Add([this](Done<>) -> Result<std::unique_ptr<Operation>> {
    TRY(Connect());
    return nullptr;
  });
  AddCall(ConfigureCall(context_.options, settings_, context_.dialer.policy().certificates(),
                        provisions.is_dedicated, can_.is_hosted),
          nullptr);
  // What others share is not this workspace's to tidy.
  if (provisions.skills.empty() && MountOverVolume(settings_.mounts) != nullptr)
    return Furnish(provisions, {});
  const Json prune = PruneCall(provisions.skills);
  AddCall(prune, std::bind_front(&Computer::Furnish, this, std::move(provisions)));
}

bool Computer::IsSlowToPrepare() const {
  return preparing_ && (is_running_script_ || Clock::now() - preparing_since_ > kBriefCallPatience);
}

void Computer::InterruptPreparing(const Error& why) {
  deadline_.Cancel();
  preparing_.reset();
  if (prepared_) std::exchange(prepared_, nullptr)(std::unexpected(why));
}

void Computer::Abandon(const Error& why) {
  prepared_ = nullptr;
  Abort(why);
}

void Computer::Abort(const Error& why) {
  InterruptPreparing(why);
  proxy_link_.reset();
  channel_.AbortAll(why);
}

void Computer::AddCall(Json call, std::function<void(const Json&)> take, bool is_script) {
  preparing_->Add([this, call = std::move(call), take = std::move(take), is_script](Done<> done) {
    is_running_script_ = is_script;
    deadline_.Start(settings_.startup_timeout + kAgentPatience, [this] {
      InterruptPreparing({"the workspace's agent does not answer", ErrorKind::kWorkspaceFailed});
    });
    return AwaitResult(OpenOn(channel_, call),
                       Keeping<Json>(std::move(done), [take](const Json& result) {
                         if (take) take(result);
                       }));
  });
}

void Computer::Furnish(const Provisions& provisions, const Json& found) {
  is_running_script_ = true;  // Unpacking can be as slow, under the workspace's limits.
  if (found["is_empty"].text() == "true" && !provisions.seed.name.empty()) {
    preparing_->Add([this, seed = provisions.seed](Done<> done) {
      return SendArchive(context_, seed, OpenOn(channel_, UnpackCall("merge")), nullptr,
                         Keeping<Json>(std::move(done), [](const Json&) {}));
    });
  }
  for (const SkillVersion& skill : provisions.skills) {
    if (found["present"][skill.Directory()].is(Json::Kind::kNull)) AddInstallation(skill);
  }
  preparing_->Add([this, skills = provisions.skills](Done<>) {
    AddScripts(skills);
    return std::unique_ptr<Operation>();
  });
}

// It must not fail the start, or nobody could make room on a disk that is too full for it.
void Computer::AddInstallation(const SkillVersion& skill) {
  preparing_->Add([this, skill](Done<> done) {
    entrypoints_.erase(skill.Directory());
    return SendArchive(context_, skill.archive,
                       OpenOn(channel_, UnpackCall("place", PathOf(skill))), nullptr,
                       [this, directory = skill.Directory(),
                        done = std::move(done)](const Result<Json>& placed) mutable {
                         // But a store that is away will be back, and the next call tries again.
                         if (Is(placed, ErrorKind::kUnavailable))
                           return done(std::unexpected(placed.error()));
                         if (!placed) not_installed_[directory] = placed.error().message;
                         done({});
                       });
  });
}

void Computer::AddScripts(const std::vector<SkillVersion>& skills) {
  if (std::exchange(last_script_, settings_.startup_script) != settings_.startup_script) {
    AddCall(
        StartupCall(settings_), [this](const Json& report) { startup_ = Bounded(report); },
        /*is_script=*/true);
  }
  for (const SkillVersion& skill : skills) {
    const std::string directory = skill.Directory();
    if (!skill.has_entrypoint || entrypoints_.contains(directory) ||
        not_installed_.contains(directory))
      continue;
    AddCall(
        EntrypointCall(settings_, skill, PathOf(skill)),
        [this, directory](const Json& report) { entrypoints_[directory] = Bounded(report); },
        /*is_script=*/true);
  }
}

Json Computer::DescribeSkills(const std::vector<SkillVersion>& skills) const {
  JsonWriter json;
  json.BeginArray();
  for (const SkillVersion& skill : skills) {
    const std::string directory = skill.Directory();
    json.BeginObject().Member("package", skill.name).Member("version", skill.version);
    json.Member("path", fmt::format("{}/{}", kVolumePath, PathOf(skill)))
        .Member("skills", skill.contents);
    if (not_installed_.contains(directory)) json.Member("error", not_installed_.at(directory));
    if (entrypoints_.contains(directory)) json.Member("entrypoint", entrypoints_.at(directory));
    json.EndObject();
  }
  return json.EndArray().TakeJson();
}

}  // namespace sandlot
