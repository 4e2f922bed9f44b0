#include "workspace/workspace_service.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "workspace/calls.h"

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

  Result<> Look() {
    Workspace* workspace = TRY(service_.Find(identity_));
    if (workspace == nullptr && image_.empty()) return FindImage();
    if (workspace == nullptr) {
      workspace = &service_.Revive({.id = NewId("ws_"),
                                    .identity = identity_,
                                    .image = image_,
                                    .created_at = Now(),
                                    .used_at = Now(),
                                    .settings = MergeSettings(Json(), own_settings_)});
    }
    waiting_ = workspace->Reach(wish_, [this, workspace](const Result<>& reached) {
      const WorkspaceState state = workspace->record().state;
      // The chat's files are in the user's workspace now.
      if (state == WorkspaceState::kMerged) identity_.chat.clear();
      if (state == WorkspaceState::kDeleted || state == WorkspaceState::kMerged) return LookAgain();
      Finish(reached ? Result<WorkspaceRecord>(workspace->record())
                     : std::unexpected(reached.error()));
    });
    return {};
  }

 private:
  Result<> FindImage() {
    const WorkspaceContext& context = service_.context_;
    if (service_.disk_watch_ && service_.disk_watch_->IsHostLow()) {
      return Fail(fmt::format("the host's disk has less than {} MiB free (workspaces.reserve_mib)",
                              context.options.reserve.count),
                  ErrorKind::kStorageFull);
    }
    const Json of_app = TRY(context.reader.SettingsOfApp(identity_.project, identity_.app));
    const WorkspaceSettings settings = TRY(ResolveSettings(context.options, of_app, own_settings_));
    waiting_ = context.backend->FindImage(settings.image, [this](const Result<std::string>& image) {
      if (!image) return Finish(std::unexpected(image.error()));
      image_ = *image;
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
  Workspace::Wish wish_;
  Found done_;
  std::string image_;
  std::unique_ptr<Operation> waiting_;
};

WorkspaceService::WorkspaceService(EventLoop& loop, Storage& storage, Dialer& dialer,
                                   WorkspaceBackend* backend, WorkspaceOptions options)
    : context_{.loop = loop,
               .workers = storage.workers(),
               .records = WorkspaceRecords(storage.database()),
               .skills = Skills(storage.database(), storage.archives()),
               .reader = WorkspaceRecords(storage.reader()),
               .skill_reader = Skills(storage.reader(), storage.archives()),
               .archives = storage.archives(),
               .backend = backend,
               .dialer = dialer,
               .options = std::move(options),
               .hand_over = std::bind_front(&WorkspaceService::HandOver, this)} {
  if (backend == nullptr) {
    MarkUnavailable("it has no back end for them");
  } else {
    disk_watch_.emplace(context_, live_);
  }
}

void WorkspaceService::MarkUnavailable(const std::string& why) {
  availability_ = Fail("this server has no workspaces: " + why, ErrorKind::kWorkspacesUnavailable);
}

Result<> WorkspaceService::Recover() {
  TRY(context_.archives.Recover([this](const std::string& name) -> Result<bool> {
    return std::ranges::count(TRY(context_.reader.ArchivesInUse()), name) > 0;
  }));
  if (context_.backend == nullptr) return {};
  std::vector<WorkspaceRecord> records = TRY(context_.reader.Unsettled());
  for (WorkspaceRecord& record : records) Revive(std::move(record));
  idle_archiver_.emplace(context_, live_, std::bind_front(&WorkspaceService::Order, this));
  return {};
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

Workspace& WorkspaceService::Revive(WorkspaceRecord record) {
  std::shared_ptr<Workspace>& workspace = live_[record.id];
  if (workspace) return *workspace;
  live_ids_[record.identity] = record.id;
  auto forget = [this, id = record.id, identity = record.identity] {
    // A successor may have its identity by now.
    if (const auto found = live_ids_.find(identity);
        found != live_ids_.end() && found->second == id)
      live_ids_.erase(found);
    live_.erase(id);
  };
  workspace = std::make_shared<Workspace>(context_, std::move(record), std::move(forget));
  return *workspace;
}

Result<WorkspaceRecord> WorkspaceService::Get(const Project& project, const std::string& id) const {
  const auto live = live_.find(id);
  std::vector<WorkspaceRecord> found =
      live != live_.end() ? std::vector{live->second->record()} : TRY(context_.reader.WithId(id));
  if (found.empty() || found[0].identity.project != project.name ||
      found[0].state == WorkspaceState::kDeleted) {
    return Fail("there is no workspace " + Quoted(id), ErrorKind::kNotFound);
  }
  return std::move(found[0]);
}

Result<Workspace*> WorkspaceService::Load(const Project& project, const std::string& id) {
  WorkspaceRecord record = TRY(Get(project, id));
  if (context_.backend == nullptr) TRY(availability_);
  return &Revive(std::move(record));
}

Result<Workspace*> WorkspaceService::Find(const WorkspaceIdentity& identity) {
  if (const auto id = live_ids_.find(identity); id != live_ids_.end()) {
    Workspace* workspace = live_.at(id->second).get();
    return workspace->record().state == WorkspaceState::kDeleted ? nullptr : workspace;
  }
  std::vector<WorkspaceRecord> stored = TRY(context_.reader.WithIdentity(identity));
  return stored.empty() ? nullptr : &Revive(std::move(stored[0]));
}

auto WorkspaceService::Ensure(const Project& project, const WorkspaceIdentity& identity,
                              const Json& changes, Found done) -> Started {
  TRY(identity.is_of_skill() ? CheckSkillName(identity.user) : CheckOwnerName(identity.app, "app"));
  TRY(CheckOwnerName(identity.user, "user"));
  if (!identity.chat.empty()) TRY(CheckOwnerName(identity.chat, "chat"));
  TRY(CheckUsable(project, identity.app));
  const WorkspaceSettings settings = TRY(CheckSettings(context_.options, changes));
  for (const std::string& skill : settings.skills)
    TRY(context_.skill_reader.Find(project.name, skill));
  auto ensuring = std::make_unique<Ensuring>(*this, identity, changes,
                                             Workspace::Wish{.changes = changes}, std::move(done));
  TRY(ensuring->Look());
  return ensuring;
}

auto WorkspaceService::HandOver(const WorkspaceRecord& source, Done<std::string> done) -> Started {
  WorkspaceIdentity target = source.identity;
  const Workspace::Wish wish{
      .goal = WorkspaceState::kStopped,
      .inflow{.archive = source.archive, .chat = std::exchange(target.chat, "")},
      .reason{.kind = "consolidation", .message = "chats' workspaces were being merged"}};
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
  Workspace& workspace = *TRY(Load(project, id));
  if (wish.goal == WorkspaceState::kRunning)
    TRY(CheckUsable(project, workspace.record().identity.app));
  return workspace.Reach(wish, [&workspace,
                                done = std::move(done)](const Result<>& reached) mutable {
    done(reached ? Result<WorkspaceRecord>(workspace.record()) : std::unexpected(reached.error()));
  });
}

auto WorkspaceService::Order(const std::string& id, const Workspace::Wish& wish, Done<> done)
    -> Started {
  TRY(availability_);
  if (live_.contains(id)) return live_[id]->Reach(wish, std::move(done));
  std::vector<WorkspaceRecord> found = TRY(context_.reader.WithId(id));
  if (found.empty()) return Fail("the workspace has been deleted", ErrorKind::kNotFound);
  return Revive(std::move(found[0])).Reach(wish, std::move(done));
}

Result<std::unique_ptr<Stream>> WorkspaceService::Call(const Project& project,
                                                       const std::string& id, const Json& call) {
  Workspace& workspace = *TRY(Load(project, id));
  TRY(CheckUsable(project, workspace.record().identity.app));
  auto stream = std::make_unique<Stream>();
  workspace.Open(*stream, call);
  return stream;
}

std::unique_ptr<Operation> WorkspaceService::List(
    const WorkspaceFilter& filter,
    std::move_only_function<void(Result<std::vector<WorkspaceRecord>>)> done) {
  return context_.workers.Run(
      [records = context_.records, filter] { return records.List(filter); },
      [this, done = std::move(done)](Result<std::vector<WorkspaceRecord>> records) mutable {
        for (std::size_t i = 0; records && i < records->size(); ++i) {
          WorkspaceRecord& record = records->at(i);
          if (live_.contains(record.id)) record.used_at = live_[record.id]->record().used_at;
        }
        done(std::move(records));
      });
}

std::size_t WorkspaceService::CountBooted() const {
  return std::ranges::count_if(
      live_, [](const auto& entry) { return entry.second->computer() != nullptr; });
}

}  // namespace sandlot
