#include "workspace/workspace.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/holder.h"
#include "base/log.h"
#include "base/text.h"

namespace sandlot {
namespace {

using enum WorkspaceState;

constexpr Seconds kRetryDelay{30};
constexpr Seconds kStartupGrace{2};  // How long a stop waits for a startup script.
constexpr std::size_t kLargestStartupReport = 256 << 10;

}  // namespace

Workspace::Workspace(const WorkspaceContext& context, WorkspaceRecord record,
                     std::function<void()> on_dormant)
    : context_(context),
      record_(std::move(record)),
      on_dormant_(std::move(on_dormant)),
      idle_(context.loop),
      retry_(context.loop),
      hurry_(context.loop) {
  const bool was_booted = record_.state == kRunning || record_.state == kPaused;
  if (record_.operation != nullptr ? !record_.operation->is_resumable : was_booted) {
    must_stop_ = {.kind = "restart", .message = "the daemon was restarted"};
  }
  AdvanceSoon();
}

std::unique_ptr<Operation> Workspace::Reach(Wish wish, Done done) {
  if (wish.goal == kStopped || wish.goal == kDeleted) HurryStartup();
  AdvanceSoon();
  return Hold(std::move(done), requests_.emplace_back(std::move(wish)).done);
}

void Workspace::Stop(StopReason reason) {
  Reach({.goal = kStopped, .reason = std::move(reason)}, nullptr);
}

void Workspace::Open(Stream& stream, const Json& request) {
  struct Use final : Operation {
    ~Use() override {
      if (const auto used = workspace.lock()) {
        --used->open_streams_;
        used->Touch();
      }
    }

    std::weak_ptr<Workspace> workspace;
    std::unique_ptr<Operation> waking;
  };
  auto use = std::make_unique<Use>();
  use->workspace = weak_from_this();
  ++open_streams_;
  use->waking = Reach({}, [this, &stream, request](const Result<>& awake) {
    awake ? computer_->channel().Open(stream, request) : stream.Abort(awake.error());
  });
  stream.Keep(std::move(use));
}

void Workspace::AdvanceSoon() {
  advancing_ = Soon(context_.loop, [this] { Advance(); });
}

void Workspace::Advance() {
  const Transitions& all = Transitions::All();
  while (!is_busy_) {
    if (must_stop_ && record_.operation != &all.remove) {
      record_.last_stop = *std::exchange(must_stop_, std::nullopt);
      return Begin(all.stop);
    }
    const auto goal = requests_.empty() ? std::nullopt : std::optional(requests_.front().wish.goal);
    if (record_.state == kNew || (goal == kRunning && record_.state != kDeleted)) {
      if (const Result<> read = ReadSettings(); !read && goal != kDeleted) {
        if (!goal) return retry_.Start(kRetryDelay, [this] { Advance(); });
        AnswerFirst(read);
        continue;
      }
    }
    const Transition* next =
        NextTransition({record_.state, record_.operation, read_layers_ != applied_layers_}, goal);
    if (next == &all.stop && goal && record_.operation == nullptr)
      record_.last_stop = requests_.front().wish.reason;
    if (next != nullptr) return Begin(*next);
    if (!goal) return Rest();
    const bool is_gone = record_.state == kDeleted && goal != kDeleted;
    AnswerFirst(is_gone ? Fail("the workspace has been deleted", ErrorKind::kNotFound)
                        : Result<>());
  }
}

Result<> Workspace::ReadSettings() {
  if (!requests_.empty() && !requests_.front().wish.changes.is(Json::Kind::kNull)) {
    record_.settings =
        MergeSettings(record_.settings, std::exchange(requests_.front().wish.changes, {}));
  }
  const Json of_app =
      TRY(context_.reader.SettingsOfApp(record_.identity.project, record_.identity.app));
  std::string layers = fmt::format("{}{}", of_app.text(), record_.settings.text());
  if (layers == read_layers_) return {};
  settings_ = TRY(ResolveSettings(context_.options, of_app, record_.settings));
  read_layers_ = std::move(layers);
  return {};
}

void Workspace::AnswerFirst(const Result<>& result) {
  if (requests_.front().wish.goal != kStopped) Touch();
  const std::shared_ptr<Done> done = requests_.front().done.lock();
  requests_.pop_front();
  if (done) (*done)(result);
}

void Workspace::Begin(const Transition& transition) {
  if (std::exchange(record_.operation, &transition) != &transition) record_.step = 0;
  is_busy_ = true;
  retry_.Cancel();
  RecordStep();
}

void Workspace::RecordStep() {
  Save([this](const Result<>& saved) {
    if (!saved && !record_.operation->is_teardown) return OnFailure(saved.error());
    Log(LogLevel::kInfo, "workspace_step")
        .With("id", record_.id)
        .With("operation", record_.operation->name)
        .With("step", NameOf(record_.operation->steps.at(record_.step)));
    MaybeCrash("");
    TakeStep();
  });
}

void Workspace::TakeStep() {
  WorkspaceBackend& backend = *context_.backend;
  const std::string& id = record_.id;
  const auto done = std::bind_front(&Workspace::OnStepTaken, this);
  switch (record_.operation->steps.at(record_.step)) {
    case Step::kMakeDisk:
      work_ = backend.MakeDisk(id, settings_.limits.disk, done);
      return;
    case Step::kBoot:
      return Boot();
    case Step::kPrepare:
      return Prepare();
    case Step::kFreeze:
      work_ = backend.Freeze(id, done);
      return;
    case Step::kThaw:
      work_ = backend.Thaw(id, done);
      return;
    case Step::kHalt:
      Disconnect({record_.operation->result == kDeleted
                      ? "the workspace was deleted meanwhile"
                      : "the workspace stopped meanwhile: " + record_.last_stop.message,
                  ErrorKind::kConflict});
      work_ = backend.Halt(id, done);
      return;
    case Step::kRemoveDisk:
      work_ = backend.RemoveDisk(id, done);
      return;
    case Step::kForget:
      work_ = context_.workers.Run([records = context_.records, id] { return records.Remove(id); },
                                   done);
      return;
  }
}

void Workspace::OnStepTaken(const Result<>& result) {
  if (!result) return OnFailure(result.error());
  MaybeCrash(".done");
  if (record_.step + 1 < record_.operation->steps.size()) {
    ++record_.step;
    return RecordStep();
  }
  record_.state = std::exchange(record_.operation, nullptr)->result;
  const auto go_on = [this](const Result<>& /*saved*/) {
    is_busy_ = false;
    AdvanceSoon();
  };
  if (record_.state == kStopped || record_.state == kDeleted) must_stop_.reset();
  // If this is not saved, a restart merely repeats the last step or stops the workspace.
  record_.state == kDeleted ? go_on({}) : Save(go_on);
}

void Workspace::OnFailure(const Error& error) {
  const Transition& failed = *record_.operation;
  const std::string cause = ToUtf8(error.message);
  Log(LogLevel::kWarning, "workspace_failed")
      .With("id", record_.id)
      .With("operation", failed.name)
      .With("cause", cause);
  is_busy_ = false;
  if (record_.state == kNew && !failed.is_teardown) {
    record_.operation = &Transitions::All().remove;
    record_.step = 0;
  } else if (!failed.is_teardown && !must_stop_) {
    must_stop_ = {.kind = "failed",
                  .message = fmt::format("it failed to {}: {}", failed.name, cause)};
  }
  // Those who wait for the same thing would only repeat it.
  std::size_t count = 0;
  while (count < requests_.size() && requests_[count].wish.goal == requests_.front().wish.goal)
    ++count;
  for (; count > 0; --count) AnswerFirst(std::unexpected(error));
  if (!failed.is_teardown || !requests_.empty()) return AdvanceSoon();
  advancing_.reset();
  retry_.Start(kRetryDelay, [this] { Advance(); });
}

void Workspace::Save(Done done) {
  work_ = context_.workers.Run(
      [records = context_.records, record = record_] { return records.Save(record); },
      [this, done = std::move(done)](const Result<>& saved) mutable {
        is_saved_ = saved.has_value();
        done(saved);
      });
}

void Workspace::Rest() {
  hurry_.Cancel();
  if (computer_) return WatchIdleness();
  if (is_saved_ || record_.state == kDeleted) return std::exchange(on_dormant_, nullptr)();
  retry_.Start(kRetryDelay, [this] {
    is_busy_ = true;
    Save([this](const Result<>& /*saved*/) {
      is_busy_ = false;
      AdvanceSoon();
    });
  });
}

void Workspace::Boot() {
  work_ = context_.backend->Boot(
      record_.id, record_.image, settings_.limits, [this](Result<BootedWorkspace> booted) {
        if (!booted) return OnFailure(booted.error());
        computer_ = std::make_unique<Computer>(context_.dialer, context_.options, settings_,
                                               *std::move(booted), [this] { OnAgentLost(); });
        OnStepTaken({});
      });
}

void Workspace::Prepare() {
  if (!computer_)
    return OnFailure({"the workspace's agent has ended", ErrorKind::kWorkspaceFailed});
  computer_->Prepare(settings_, !record_.identity.chat.empty(), [this](const Result<Json>& report) {
    if (!report) return OnFailure(report.error());
    applied_layers_ = read_layers_;
    if (settings_.startup_script.empty() || report->text().size() > kLargestStartupReport) {
      record_.startup = {};
    } else if ((*report)["skipped"].text() == "true") {
      // It keeps the report of the run that made this one needless.
      if (record_.startup["skipped"].is(Json::Kind::kNull)) {
        record_.startup = JsonWriter()
                              .BeginObject()
                              .Splice(record_.startup)
                              .Splice(*report)
                              .EndObject()
                              .TakeJson();
      }
    } else if (!report->is(Json::Kind::kNull)) {
      record_.startup = *report;
    }
    OnStepTaken({});
  });
}

void Workspace::Disconnect(const Error& for_callers) {
  idle_.Cancel();
  if (const std::unique_ptr<Computer> computer = std::move(computer_))
    computer->channel().AbortAll(for_callers);
}

void Workspace::OnAgentLost() {
  must_stop_ = {.kind = "crashed", .message = "its agent ended"};
  Disconnect({"the workspace's agent has ended; the next call starts it again",
              ErrorKind::kWorkspaceFailed});
  AdvanceSoon();
}

void Workspace::HurryStartup() {
  if (hurry_.pending()) return;
  hurry_.Start(kStartupGrace, [this] {
    const auto stop = std::ranges::find_if(requests_, [](const Request& request) {
      return request.wish.goal == kStopped || request.wish.goal == kDeleted;
    });
    if (stop == requests_.end()) return;
    HurryStartup();
    if (!computer_ || !computer_->is_running_script()) return;
    must_stop_ = stop->wish.reason;
    computer_->InterruptPreparing(
        {"the workspace was stopped during its startup script", ErrorKind::kConflict});
  });
}

void Workspace::Touch() {
  last_use_ = Clock::now();
  record_.used_at = Now();
}

void Workspace::WatchIdleness() {
  const Seconds limit = settings_.idle_time;
  idle_.Start(limit - (Clock::now() - last_use_), [this, limit] {
    if (is_busy_ || !requests_.empty()) return;  // Rest comes back here.
    // The calls of a paused workspace would wait for ever.
    if (open_streams_ > 0 && record_.state == kRunning) Touch();
    if (Clock::now() - last_use_ < limit) return WatchIdleness();
    Stop({.kind = "idle",
          .message = fmt::format("it was not used for {:g} s (idle_seconds)", limit.count())});
  });
}

void Workspace::MaybeCrash(std::string_view suffix) const {
  const Transition& operation = *record_.operation;
  const std::string here =
      fmt::format("{}.{}{}", operation.name, NameOf(operation.steps.at(record_.step)), suffix);
  if (here == context_.options.crash_at) std::ignore = std::raise(SIGKILL);
}

}  // namespace sandlot
