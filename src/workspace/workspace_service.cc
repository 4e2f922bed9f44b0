#include "workspace/workspace_service.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "workspace/calls.h"
#include "workspace/support.h"

namespace sandlot {

// It looks again after each wait, since another request may have made or deleted the workspace.
class WorkspaceService::Ensuring final : public Operation {
 public:
  // `own_settings` are for one that it creates.
  Ensuring(WorkspaceService& service, WorkspaceIdentity identity, Json own_settings,
           Workspace::Wish wish, Found done)
      : service_(service),
        identity_(std::move(identity)),
        own_settings_(std::move(own_settings)),
        wish_(std::move(wish)),
        done_(std::move(done)) {}

  void UseId(std::string id) { new_id_ = std::move(id); }

  Result<> Look() {
    Custody& custody = service_.custody_;
    Result<WorkspaceRecord> found = custody.Find(identity_);
    if (Is(found, ErrorKind::kNotFound)) {
      if (footing_.image.empty()) return FindImage();
      TRY(custody.Create(
          {.id = new_id_.empty() ? NewId(kWorkspaceIdPrefix) : std::exchange(new_id_, ""),
           .identity = identity_,
           .image = footing_.image,
           .disk{.backend = footing_.backend},
           .created_at = Now(),
           .used_at = Now(),
           .settings = MergeSettings(Json(), own_settings_)}));
      found = custody.Find(identity_);
    }
    if (found) TRY(CheckChanges(service_.context_, *found, wish_.changes));
    waiting_ = TRY(custody.Reach(
        TRY(found), wish_, [this](const Result<>& reached, const WorkspaceRecord& now) {
          // The chat's files are in the user's workspace now.
          if (now.state == WorkspaceState::kMerged) identity_.chat.clear();
          const bool has_gone = now.state == WorkspaceState::kDeleted &&
                                (reached || Is(reached, ErrorKind::kNotFound));
          if (has_gone || now.state == WorkspaceState::kMerged) return LookAgain();
          Finish(reached ? Result<WorkspaceRecord>(now) : std::unexpected(reached.error()));
        }));
    return {};
  }

 private:
  Result<> FindImage() {
    const WorkspaceContext& context = service_.context_;
    const Json of_app = TRY(context.reader.SettingsOfApp(identity_.project, identity_.app));
    const WorkspaceSettings settings = TRY(ResolveSettings(context.options, of_app, own_settings_));
    WorkspaceBackend& backend = *TRY(context.UsableBackend(settings.backend));
    TRY(CheckWishes(backend.capabilities(), settings, own_settings_));
    if (service_.disk_watch_ && service_.disk_watch_->IsLow(backend)) {
      return Fail(fmt::format("the host's disk has less than {} MiB free (workspaces.reserve_mib)",
                              context.options.reserve.count),
                  ErrorKind::kStorageFull);
    }
    footing_.backend = settings.backend;
    waiting_ = backend.FindImage(settings.image, [this](const Result<std::string>& image) {
      if (!image) return Finish(std::unexpected(image.error()));
      footing_.image = *image;
      LookAgain();
    });
    return {};
  }

  void LookAgain() {
    if (const Result<> looked = Look(); !looked) Finish(std::unexpected(looked.error()));
  }

  void Finish(Result<WorkspaceRecord> result) { std::exchange(done_, nullptr)(std::move(result)); }

  WorkspaceService& service_;
  WorkspaceIdentity identity_;
  Json own_settings_;
  std::string new_id_;
  Workspace::Wish wish_;
  Found done_;
  Footing footing_;
  std::unique_ptr<Operation> waiting_;
};

WorkspaceService::WorkspaceService(EventLoop& loop, Storage& storage, Dialer& dialer,
                                   WorkspaceBackends backends, WorkspaceOptions options)
    : context_{.loop = loop,
               .workers = storage.workers(),
               .records = WorkspaceRecords(storage.database()),
               .skills = Skills(storage.database(), storage.archives()),
               .reader = WorkspaceRecords(storage.reader()),
               .skill_reader = Skills(storage.reader(), storage.archives()),
               .archives = storage.archives(),
               .backends = std::move(backends),
               .replicas = storage.replicas(),
               .dialer = dialer,
               .options = std::move(options),
               .hand_over = std::bind_front(&WorkspaceService::HandOver, this)},
      custody_(context_),
      volumes_(context_, storage) {
  if (has_backend()) {
    disk_watch_.emplace(context_, custody_.live());
  } else {
    MarkUnavailable("it has no back end for them");
  }
}

bool WorkspaceService::has_backend() const {
  return std::ranges::any_of(context_.backends,
                             [](const auto& entry) { return entry.second.has_value(); });
}

void WorkspaceService::MarkUnavailable(const std::string& why) {
  availability_ = Fail("this server has no workspaces: " + why, ErrorKind::kWorkspacesUnavailable);
}

Result<bool> WorkspaceService::IsArchiveRecorded(const std::string& name) const {
  return std::ranges::count(TRY(context_.records.ArchivesInUse()), name) > 0;
}

Result<> WorkspaceService::Recover() {
  TRY(context_.archives.Recover(std::bind_front(&WorkspaceService::IsArchiveRecorded, this)));
  if (!has_backend()) return {};
  TRY(custody_.Recover());
  idle_archiver_.emplace(context_, custody_.live(),
                         std::bind_front(&WorkspaceService::Order, this));
  return {};
}

Result<> WorkspaceService::SweepArchives() const {
  return context_.archives.Sweep(std::bind_front(&WorkspaceService::IsArchiveRecorded, this));
}

Result<> WorkspaceService::CheckUsable(const Project& project, const std::string& app) const {
  TRY(availability_);
  if (!project.has_workspaces) {
    return Fail("workspaces are turned off for the project " + Quoted(project.name),
                ErrorKind::kWorkspacesDisabled);
  }
  if (TRY(context_.reader.SettingsOfApp(project.name, app))["enabled"].text() != "false") return {};
  return Fail("workspaces are turned off for the app " + Quoted(app),
              ErrorKind::kWorkspacesDisabled);
}

Result<WorkspaceRecord> WorkspaceService::Get(const Project& project, const std::string& id) const {
  Result<WorkspaceRecord> found = custody_.Find(id);
  if (found ? found->identity.project == project.name : !Is(found, ErrorKind::kNotFound))
    return found;
  return Fail("there is no workspace " + Quoted(id), ErrorKind::kNotFound);
}

auto WorkspaceService::Ensure(const Project& project, const WorkspaceIdentity& identity,
                              const Json& changes, Found done, const std::string& new_id)
    -> Started {
  TRY(identity.is_of_skill() ? CheckSkillName(identity.user) : CheckOwnerName(identity.app, "app"));
  TRY(CheckOwnerName(identity.user, "user"));
  if (!identity.chat.empty()) TRY(CheckOwnerName(identity.chat, "chat"));
  TRY(CheckUsable(project, identity.app));
  const WorkspaceSettings settings = TRY(CheckSettings(context_.options, changes));
  for (const std::string& skill : settings.skills)
    TRY(context_.skill_reader.Find(project.name, skill));
  auto ensuring = std::make_unique<Ensuring>(*this, identity, changes,
                                             Workspace::Wish{.changes = changes}, std::move(done));
  ensuring->UseId(new_id);
  TRY(ensuring->Look());
  return ensuring;
}

auto WorkspaceService::HandOver(const WorkspaceRecord& source, Done<std::string> done) -> Started {
  WorkspaceIdentity target = source.identity;
  const Workspace::Wish wish{
      .goal = WorkspaceState::kStopped,
      .inflow{.archive = source.archive, .chat = std::exchange(target.chat, "")},
      .reason = ForConsolidation()};
  auto ensuring = std::make_unique<Ensuring>(
      *this, target, source.settings, wish,
      [done = std::move(done)](Result<WorkspaceRecord> found) mutable {
        done(found ? Result<std::string>(found->id) : std::unexpected(found.error()));
      });
  TRY(ensuring->Look());
  return ensuring;
}

auto WorkspaceService::Reach(const Project& project, const std::string& id,
                             const Workspace::Wish& wish, Found done) -> Started {
  WorkspaceRecord record = TRY(Get(project, id));
  if (!has_backend()) TRY(availability_);
  if (wish.goal == WorkspaceState::kRunning) TRY(CheckUsable(project, record.identity.app));
  TRY(CheckChanges(context_, record, wish.changes));
  const std::string& backend = record.disk.backend;
  if (wish.goal == WorkspaceState::kPaused && !backend.empty() &&
      !TRY(context_.Backend(backend))->capabilities().pause)
    return Fail(fmt::format("the back end {} cannot pause a workspace; stop it instead", backend),
                ErrorKind::kUnsupported);
  return custody_.Reach(
      std::move(record), wish,
      [done = std::move(done)](const Result<>& reached, const WorkspaceRecord& now) mutable {
        done(reached ? Result<WorkspaceRecord>(now) : std::unexpected(reached.error()));
      });
}

auto WorkspaceService::Order(const std::string& id, const Workspace::Wish& wish, Done<> done)
    -> Started {
  TRY(availability_);
  return custody_.Reach(
      TRY(custody_.Find(id)), wish,
      [done = std::move(done)](const Result<>& reached, const WorkspaceRecord&) mutable {
        done(reached);
      });
}

Result<std::unique_ptr<Stream>> WorkspaceService::Call(const Project& project,
                                                       const std::string& id, const Json& call) {
  WorkspaceRecord record = TRY(Get(project, id));
  TRY(CheckUsable(project, record.identity.app));
  return custody_.Call(std::move(record), call);
}

std::unique_ptr<Operation> WorkspaceService::List(
    const WorkspaceFilter& filter,
    std::move_only_function<void(Result<std::vector<WorkspaceRecord>>)> done) {
  return context_.workers.Run(
      [records = context_.records, filter] { return records.List(filter); },
      [this, done = std::move(done)](Result<std::vector<WorkspaceRecord>> records) mutable {
        for (std::size_t i = 0; records && i < records->size(); ++i) {
          WorkspaceRecord& record = records->at(i);
          const auto live = custody_.live().find(record.id);
          if (live != custody_.live().end()) record.used_at = live->second->record().used_at;
        }
        done(std::move(records));
      });
}

std::size_t WorkspaceService::CountBooted() const {
  return std::ranges::count_if(
      custody_.live(), [](const auto& entry) { return entry.second->computer() != nullptr; });
}

}  // namespace sandlot
