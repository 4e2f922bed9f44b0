#include "workspace/steps.h"

#include <algorithm>

#include "base/json_writer.h"
#include "workspace/calls.h"
#include "workspace/support.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

// For a volume that is booted alone. The workspace's own limits may be too tight for an archiver.
constexpr WorkspaceLimits kArchiverLimits{.memory{1024}, .cpu_cores = 2, .processes = 16};

Json WithSkipped(const Json& earlier_run, const Json& report) {
  if (!earlier_run["skipped"].is(Json::Kind::kNull)) return earlier_run;
  return JsonWriter().BeginObject().Splice(earlier_run).Splice(report).EndObject().TakeJson();
}

}  // namespace

void Steps::Take(Step step, Orders orders, Done<> done) {
  orders_ = std::move(orders);
  record_.progress = 0;
  sequence_ = std::make_unique<Sequence>(context_.loop, std::move(done));
  Plan(step);
}

void Steps::Plan(Step step) {
  Disk& current = record_.disk;
  Disk& draft = record_.spare;
  switch (step) {
    case Step::kMakeDisk:
      return AddMakeDisk(current, record_.image);
    case Step::kBoot:
      return AddBoot(current, record_.image);
    case Step::kPrepare:
      return AddPrepare();
    case Step::kFreeze:
      return Add(&WorkspaceBackend::Freeze, current);
    case Step::kThaw:
      return Add(&WorkspaceBackend::Thaw, current);
    case Step::kHalt:
      return AddHalt(current);
    case Step::kPack:
      AddBoot(current, "");
      AddPack();
      return AddHalt(current);
    case Step::kVerify:
      return AddWork(
          std::bind_front(VerifyStoredArchive, std::cref(context_.archives), record_.archive));
    case Step::kFillDraft:
      AddMakeDisk(draft, orders_.draft_image);
      AddBoot(draft, "");
      AddUnpack(record_.archive, UnpackCall("restore"));
      return AddHalt(draft);
    case Step::kTryDraft:
      AddBoot(draft, orders_.draft_image);
      AddTrial();
      return AddHalt(draft);
    case Step::kRemoveDraft:
    case Step::kRemoveOldDisk:
      AddHalt(record_.spare);
      return AddRemoval(record_.spare);
    case Step::kRemoveDisk:
      return AddRemoval(current);
    case Step::kDropArchive:
      if (record_.archive.name.empty()) return;
      AddWork(std::bind_front(&Blobs::Remove, &context_.archives, record_.archive.name));
      return sequence_->Add([this](Done<>) {
        record_.archive = {};
        return Started(nullptr);
      });
    case Step::kAbsorb:
      AddBoot(current, "");
      AddUnpack(orders_.inflow.archive, UnpackCall("absorb", ChatDirectory(orders_.inflow.chat)));
      return AddHalt(current);
    case Step::kHandOver:
      return sequence_->Add([this](Done<> done) {
        return context_.hand_over(record_,
                                  Keeping<std::string>(std::move(done), [this](std::string id) {
                                    record_.merged_into = std::move(id);
                                  }));
      });
    case Step::kForget:
      return AddWork(std::bind_front(&WorkspaceRecords::Remove, context_.records, record_.id));
  }
}

void Steps::Abandon(const Error& for_callers) {
  const std::unique_ptr<Computer> computer = std::move(computer_);
  sequence_.reset();
  if (computer) computer->Abandon(for_callers);
}

void Steps::Add(Order order, const Disk& disk) {
  if (disk.backend.empty()) return;
  sequence_->Add([this, order, disk](Done<> done) -> Started {
    return (TRY(context_.Backend(disk.backend))->*order)(record_.DiskName(disk), std::move(done));
  });
}

void Steps::AddRemoval(Disk& disk) {
  Add(&WorkspaceBackend::RemoveDisk, disk);
  sequence_->Add([&disk](Done<>) {
    disk.backend.clear();
    return Started(nullptr);
  });
}

void Steps::AddWork(std::function<Result<>()> work) {
  sequence_->Add([this, work = std::move(work)](Done<> done) {
    return context_.workers.Run(work, std::move(done));
  });
}

void Steps::AddMakeDisk(const Disk& disk, const std::string& image) {
  // Never smaller than an earlier one, whose files it may have to hold.
  record_.disk_size = std::max(record_.disk_size, orders_.provisions.settings.limits.disk);
  sequence_->Add([this, disk, image](Done<> done) -> Started {
    WorkspaceLimits limits = orders_.provisions.settings.limits;
    limits.disk = record_.disk_size;
    return TRY(context_.UsableBackend(disk.backend))
        ->MakeDiskFor(record_.DiskName(disk), image, limits, std::move(done));
  });
}

void Steps::AddBoot(const Disk& disk, const std::string& image) {
  WorkspaceSettings settings = orders_.provisions.settings;
  const MiB size = settings.limits.disk;
  record_.disk_size = std::max(record_.disk_size, size);
  if (image.empty()) {
    (settings.limits = kArchiverLimits).disk = size;
    settings.mounts.clear();
  }
  const auto connect = [this, settings](const WorkspaceCapabilities& can, BootedWorkspace booted) {
    auto on_lost = [this, explain = std::move(booted.explain_end)]() mutable {
      const Error end = explain ? explain() : Error{.kind = ErrorKind::kWorkspaceFailed};
      const std::string cause = end.message.empty() ? "" : ": " + end.message;
      listener_.on_agent_lost(cause);
      Disconnect({"the workspace's agent has ended" + cause + "; the next call starts it again",
                  end.kind});
    };
    computer_ =
        std::make_unique<Computer>(context_, settings, can, std::move(booted), std::move(on_lost));
  };
  sequence_->Add([this, disk, image, settings, connect](Done<> done) -> Started {
    WorkspaceBackend& backend = *TRY(context_.UsableBackend(disk.backend));
    const WorkspaceCapabilities can = backend.capabilities();
    if (!image.empty()) TRY(CheckNetwork(can, settings));
    return backend.Boot(record_.DiskName(disk), image, settings.limits, settings.mounts,
                        Keeping<BootedWorkspace>(std::move(done), std::bind_front(connect, can)));
  });
}

void Steps::AddHalt(const Disk& disk) {
  sequence_->Add([this](Done<>) {
    const bool is_deleted = record_.operation->result == WorkspaceState::kDeleted;
    Disconnect({is_deleted ? "the workspace was deleted meanwhile"
                           : "the workspace stopped meanwhile: " + record_.last_stop.message,
                ErrorKind::kConflict});
    return Started(nullptr);
  });
  Add(&WorkspaceBackend::Halt, disk);
}

void Steps::Disconnect(const Error& for_callers) {
  if (const std::unique_ptr<Computer> computer = std::move(computer_)) computer->Abort(for_callers);
}

void Steps::AddOnComputer(std::function<Started(Computer&, Done<>)> use) {
  sequence_->Add([this, use = std::move(use)](Done<> done) {
    return computer_ ? use(*computer_, std::move(done))
                     : Fail("the workspace's agent has ended", ErrorKind::kWorkspaceFailed);
  });
}

void Steps::AddPrepare() {
  const auto note = [this](const Preparation& prepared) {
    record_.skills = prepared.skills;
    if (orders_.provisions.settings.startup_script.empty()) {
      record_.startup = {};
    } else if (prepared.startup["skipped"].text() == "true") {
      record_.startup = WithSkipped(record_.startup, prepared.startup);
    } else if (!prepared.startup.is(Json::Kind::kNull)) {
      record_.startup = prepared.startup;
    }
  };
  AddOnComputer([this, note](Computer& computer, Done<> done) {
    computer.Prepare(orders_.provisions, Keeping<Preparation>(std::move(done), note));
    return std::make_unique<Operation>();
  });
}

// Before the old disk goes, the new image must have the user and run a command.
void Steps::AddTrial() {
  AddOnComputer([this](Computer& computer, Done<> done) {
    Provisions bare = orders_.provisions;
    bare.settings.startup_script = "true";
    bare.settings.startup_once = false;
    bare.settings.startup_timeout = std::max(bare.settings.startup_timeout, Seconds(60));
    for (SkillVersion& skill : bare.skills) skill.has_entrypoint = false;
    computer.Prepare(
        std::move(bare), [done = std::move(done)](const Result<Preparation>& tried) mutable {
          if (!tried) return done(std::unexpected(tried.error()));
          if (tried->startup["exit_code"].text() == "0") return done({});
          done(Fail("the new image cannot run a command: " + tried->startup["stderr"].String(),
                    ErrorKind::kWorkspaceFailed));
        });
    return std::make_unique<Operation>();
  });
}

void Steps::NoteProgress(std::uint64_t bytes) const {
  record_.progress = bytes;
  listener_.on_progress();
}

void Steps::AddPack() {
  auto draft = std::make_shared<std::shared_ptr<Blobs::Draft>>();
  AddOnComputer([this, draft](Computer& computer, Done<> done) {
    return ReceiveArchive(
        context_, record_.archive.name, UINT64_MAX, OpenOn(computer.channel(), PackCall()),
        std::bind_front(&Steps::NoteProgress, this),
        Keeping<ReceivedArchive>(std::move(done), [this, draft](ReceivedArchive received) {
          record_.archive = std::move(received.archive);
          *draft = std::move(received.draft);
        }));
  });
  // Its name was recorded before this step began.
  AddWork([&archives = context_.archives, draft] {
    const std::shared_ptr<Blobs::Draft> whole = std::move(*draft);
    return archives.Commit(std::array<const Blobs::Draft*, 1>{whole.get()},
                           [] { return Result<>(); });
  });
}

void Steps::AddUnpack(const StoredArchive& archive, const Json& call) {
  AddOnComputer([this, archive, call](Computer& computer, Done<> done) {
    return SendArchive(context_, archive, OpenOn(computer.channel(), call),
                       std::bind_front(&Steps::NoteProgress, this),
                       Keeping<Json>(std::move(done), [](const Json&) {}));
  });
}

}  // namespace sandlot
