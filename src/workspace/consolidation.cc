#include "workspace/consolidation.h"

#include <algorithm>
#include <set>

#include "base/json_writer.h"
#include "base/text.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

using enum WorkspaceState;
using Names = std::vector<std::string>;
using Disks = std::map<std::string, WorkspaceBackend*>;
using Started = Result<std::unique_ptr<Operation>>;

struct Inventory {
  Names sources;
  std::size_t targets = 0;
  std::size_t merged_before = 0;
  Names unfinished;
  Names orphan_disks;
  Names orphan_archives;
  std::vector<std::pair<std::string, std::string>> lost;  // Ids, and what each lacks.
};

WorkspaceIdentity TargetOf(WorkspaceIdentity identity) {
  identity.chat.clear();
  return identity;
}

// A provider has no list of its disks.
bool IsDiskLost(const WorkspaceContext& context, const WorkspaceRecord& record,
                const Disks& disks) {
  const Result<WorkspaceBackend*> backend = context.Backend(record.disk.backend);
  if (backend && (*backend)->capabilities().is_hosted) return false;
  return !disks.contains(record.DiskName(record.disk));
}

// Things are listed before records are read, since each is recorded before it is made.
Result<Inventory> TakeInventory(const WorkspaceContext& context, const WorkspaceIdentity& scope,
                                const Disks& disks) {
  const Names listed_archives = TRY(context.archives.List());
  const std::set archives(listed_archives.begin(), listed_archives.end());
  const std::vector<WorkspaceRecord> records = TRY(context.records.Survey({}));
  Inventory inventory;
  std::set<std::string> disks_in_use;
  std::set<WorkspaceIdentity> targets;
  for (const WorkspaceRecord& record : records) {
    for (const Disk& disk : {record.disk, record.spare}) {
      if (!disk.backend.empty()) disks_in_use.insert(record.DiskName(disk));
    }
    const WorkspaceIdentity& identity = record.identity;
    const bool is_in_scope = (scope.project.empty() || scope.project == identity.project) &&
                             (scope.app.empty() || scope.app == identity.app);
    if (!is_in_scope || identity.chat.empty()) continue;
    if (record.state == kMerged) {
      ++inventory.merged_before;
    } else {
      inventory.sources.push_back(record.id);
      targets.insert(TargetOf(identity));
    }
  }
  inventory.targets = targets.size();
  for (const WorkspaceRecord& record : records) {
    if (record.state == kMerged || !targets.contains(TargetOf(record.identity))) continue;
    if (record.operation != nullptr) {
      inventory.unfinished.push_back(record.id);
    } else if (record.state == kArchived ? !archives.contains(record.archive.name)
                                         : IsDiskLost(context, record, disks)) {
      inventory.lost.emplace_back(record.id, record.state == kArchived ? "archive" : "disk");
    }
  }
  for (const auto& [disk, backend] : disks) {
    if (disk.starts_with(kWorkspaceIdPrefix) && !disks_in_use.contains(disk))
      inventory.orphan_disks.push_back(disk);
  }
  Names in_use = TRY(context.records.ArchivesInUse());
  std::ranges::sort(in_use);
  std::ranges::set_difference(archives, in_use, std::back_inserter(inventory.orphan_archives));
  return inventory;
}

class Consolidation final : public Operation {
 public:
  Consolidation(WorkspaceService& service, ConsolidationRequest request, Done<Json> done)
      : service_(service),
        context_(service.context()),
        request_(std::move(request)),
        sequence_(context_.loop, [this, done = std::move(done)](const Result<>& outcome) mutable {
          done(outcome ? Result<Json>(Report()) : std::unexpected(outcome.error()));
        }) {
    for (const auto& [name, found] : context_.backends) {
      if (!found) continue;
      sequence_.Add([this, backend = *found](Done<> listed) {
        return backend->ListDisks(
            Keeping<Names>(std::move(listed), [this, backend](const Names& disks) {
              for (const std::string& disk : disks) disks_[disk] = backend;
            }));
      });
    }
    sequence_.Add([this](Done<> taken) {
      return context_.workers.Run(
          std::bind_front(TakeInventory, std::cref(context_), request_.scope, disks_),
          Keeping<Inventory>(std::move(taken), std::bind_front(&Consolidation::Tidy, this)));
    });
  }

 private:
  using Task = std::function<Started(const std::string& name, Done<>)>;

  struct Failure {
    std::string id;
    std::string_view phase;
    Error error;
  };

  Task Ordering(WorkspaceState goal) const {
    return [this, goal](const std::string& id, Done<> done) {
      return service_.Order(id, {.goal = goal, .reason = ForConsolidation()}, std::move(done));
    };
  }

  // A failure is noted, and the others go on.
  void AddForEach(std::string_view phase, const Names& names, const Task& task) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      const auto note = [this, phase, &names, i](const Result<>& result) {
        // One that has been deleted meanwhile needs nothing more.
        if (!result && result.error().kind != ErrorKind::kNotFound)
          failures_.push_back({names[i], phase, result.error()});
        if (result) ++succeeded_[phase];
        if (request_.on_progress) request_.on_progress(phase, i + 1, names.size());
      };
      sequence_.Add([task, &names, i, note](Done<> done) {
        Started started =
            task(names[i], [note, done = std::move(done)](const Result<>& result) mutable {
              note(result);
              done({});
            });
        if (!started) note(std::unexpected(started.error()));
        return started ? *std::move(started) : nullptr;
      });
    }
  }

  void IfNoneFailed(std::function<void()> plan) {
    sequence_.Add([this, plan = std::move(plan)](Done<>) {
      is_blocked_ = !failures_.empty();
      if (!is_blocked_) plan();
      return Started(nullptr);
    });
  }

  void Tidy(Inventory inventory) {
    inventory_ = std::move(inventory);
    for (const auto& [id, what] : inventory_.lost) {
      failures_.push_back({id,
                           "tidy",
                           {"its " + what + " is missing; put that back, or delete the workspace",
                            ErrorKind::kWorkspaceFailed}});
    }
    is_blocked_ = !failures_.empty();
    if (request_.is_dry_run) return;
    AddForEach("tidy", inventory_.unfinished, Ordering(kNew));
    AddForEach("tidy", inventory_.orphan_disks, [this](const std::string& name, Done<> done) {
      return disks_.at(name)->SetAside(name, std::move(done));
    });
    AddForEach("tidy", inventory_.orphan_archives, [this](const std::string& name, Done<> done) {
      return context_.workers.Run(std::bind_front(&Blobs::SetAside, &context_.archives, name),
                                  std::move(done));
    });
    IfNoneFailed([this] {
      AddForEach("archive", inventory_.sources, std::bind_front(&Consolidation::Archive, this));
      IfNoneFailed([this] { AddForEach("merge", inventory_.sources, Ordering(kMerged)); });
    });
  }

  // One that was archived long ago is read again, so that damage too is found before any merge.
  Started Archive(const std::string& id, Done<> done) const {
    auto sequence = std::make_unique<Sequence>(context_.loop, std::move(done));
    const std::vector<WorkspaceRecord> found = TRY(context_.reader.WithId(id));
    if (!found.empty() && found[0].ShownState() == "archived") {
      sequence->Add([this, archive = found[0].archive](Done<> verified) {
        return context_.workers.Run(
            std::bind_front(VerifyStoredArchive, std::cref(context_.archives), archive),
            std::move(verified));
      });
    }
    sequence->Add(std::bind_front(Ordering(kArchived), id));
    return sequence;
  }

  Json Report() {
    const auto stuck =
        static_cast<std::size_t>(std::ranges::count(failures_, "tidy", &Failure::phase));
    const std::size_t untidy = inventory_.unfinished.size() + inventory_.orphan_disks.size() +
                               inventory_.orphan_archives.size();
    std::string_view status = failures_.empty() ? "done" : "failed";
    if (request_.is_dry_run) status = "planned";
    if (stuck > 0) status = "blocked";
    JsonWriter json;
    json.BeginObject().Member("dry_run", request_.is_dry_run).Member("status", status);
    json.Member("sources", inventory_.sources.size()).Member("targets", inventory_.targets);
    json.Member("merged_before", inventory_.merged_before).Member("tidied", succeeded_["tidy"]);
    json.Member("archived", succeeded_["archive"]).Member("merged", succeeded_["merge"]);
    json.Member("pending", stuck + (request_.is_dry_run ? untidy : 0));
    json.Member("blocked",
                is_blocked_ ? inventory_.sources.size() - (failures_.size() - stuck) : 0);
    json.Member("failed", failures_.size() - stuck).Key("failures").BeginArray();
    for (const auto& [id, phase, error] : failures_) {
      json.BeginObject()
          .Member("id", ToUtf8(id))
          .Member("phase", phase)
          .Member("kind", NameOf(error.kind));
      json.Member("message", ToUtf8(error.message)).EndObject();
    }
    return json.EndArray().EndObject().TakeJson();
  }

  WorkspaceService& service_;
  const WorkspaceContext& context_;
  ConsolidationRequest request_;
  Disks disks_;
  Inventory inventory_;
  std::map<std::string_view, std::size_t> succeeded_;
  std::vector<Failure> failures_;
  bool is_blocked_ = false;
  Sequence sequence_;
};

}  // namespace

std::unique_ptr<Operation> Consolidate(WorkspaceService& service, ConsolidationRequest request,
                                       Done<Json> done) {
  return std::make_unique<Consolidation>(service, std::move(request), std::move(done));
}

}  // namespace sandlot
