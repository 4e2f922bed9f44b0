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
constexpr Seconds kUpgradeRetryDelay{600};
constexpr Seconds kStartupGrace{2};  // How long a stop waits for a startup script.

// Whether its own commands may have been running.
bool MayBeBooted(const WorkspaceRecord& record) {
  if (record.operation != nullptr) return record.operation->undo == "stop";
  return record.state == kRunning || record.state == kPaused;
}

std::unexpected<Error> LeaseLost() {
  return Unavailable("this replica has lost its lease on the workspace; try again");
}

bool EndsCompute(const Workspace::Wish& wish) {
  return wish.goal != kRunning && wish.goal != kPaused && wish.goal != kNew;
}

}  // namespace

Workspace::Workspace(const WorkspaceContext& context, WorkspaceRecord record,
                     std::function<void()> on_dormant)
    : context_(context),
      record_(std::move(record)),
      on_dormant_(std::move(on_dormant)),
      steps_(context, record_,
             {.on_agent_lost = std::bind_front(&Workspace::OnAgentLost, this),
              .on_progress = [this] { MaybeCrash(".midway"); }}),
      idle_(context.loop),
      retry_(context.loop),
      hurry_(context.loop) {
  if (MayBeBooted(record_)) {
    must_stop_ = {.kind = "restart",
                  .message = record_.holder.empty() ? "the daemon was restarted"
                                                    : "the replica that ran it has gone"};
    Touch();  // Uses are not stored one by one.
  }
  AdvanceSoon();
}

const Computer* Workspace::computer() const {
  return MayBeBooted(record_) ? steps_.computer() : nullptr;
}

std::unique_ptr<Operation> Workspace::Reach(Wish wish, Done<> done) {
  if (EndsCompute(wish)) HurryStartup();
  AdvanceSoon();
  return Hold(std::move(done), requests_.emplace_back(std::move(wish)).done);
}

void Workspace::Stop(StopReason reason) {
  Reach({.goal = kStopped, .reason = std::move(reason)}, nullptr);
}

void Workspace::Abandon() {
  is_abandoned_ = true;
  work_.reset();
  for (Timer* timer : {&idle_, &retry_, &hurry_}) timer->Cancel();
  steps_.Abandon(LeaseLost().error());
  AdvanceSoon();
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
    awake ? steps_.computer()->channel().Open(stream, request) : stream.Abort(awake.error());
  });
  stream.Keep(std::move(use));
}

Result<> Workspace::Peek(Stream& stream, const Json& request) {
  if (is_busy_ || must_stop_ || record_.state != kRunning || computer() == nullptr)
    return Fail("the workspace is not running", ErrorKind::kConflict);
  steps_.computer()->channel().Open(stream, request);
  return {};
}

void Workspace::AdvanceSoon() {
  advancing_ = Soon(context_.loop, [this] { Advance(); });
}

void Workspace::Advance() {
  if (is_abandoned_) {
    while (!requests_.empty()) AnswerFirst(LeaseLost());
    return std::exchange(on_dormant_, nullptr)();
  }
  while (!is_busy_) {
    if (std::optional<StopReason> reason = std::exchange(must_stop_, std::nullopt);
        reason && MayBeBooted(record_)) {
      record_.last_stop = *std::move(reason);
      return Begin(*FindTransition("stop"));
    }
    const auto goal = requests_.empty() ? std::nullopt : std::optional(requests_.front().wish.goal);
    if (MustWait(goal)) return;
    const Transition* next = NextTransition(Assess(), goal);
    if (next != nullptr && next->name == "stop" && record_.operation == nullptr) {
      record_.last_stop =
          goal == kRunning
              ? StopReason{.kind = "upgrade", .message = "its image or back end has changed"}
              : requests_.front().wish.reason;
    }
    if (next != nullptr) return Begin(*next);
    if (!goal) return Rest();
    AnswerFirst(OutcomeFor(*goal));
  }
}

// Finds out what the next operation needs to know, unless that only tears down.
bool Workspace::MustWait(std::optional<WorkspaceState> goal) {
  const bool is_over = record_.state == kDeleted || record_.state == kMerged || goal == kDeleted;
  const bool must_fill = goal == kRunning || Assess().must_absorb;
  if (is_over || (!must_fill && goal != kArchived && goal != kMerged && record_.state != kNew))
    return false;
  if (const Result<> read = ReadSettings(); !read) {
    if (goal) AnswerFirst(read);
    retry_.Start(goal ? Seconds() : kRetryDelay, [this] { Advance(); });
    return true;
  }
  if (goal && std::exchange(requests_.front().wish.retries_upgrade, false)) {
    record_.failed_upgrade = {};
    wanted_footing_.reset();
  }
  if (!must_fill || wanted_footing_) return false;
  CheckImage();
  return true;
}

Result<> Workspace::ReadSettings() {
  if (!requests_.empty() && !requests_.front().wish.changes.is(Json::Kind::kNull)) {
    record_.settings =
        MergeSettings(record_.settings, std::exchange(requests_.front().wish.changes, {}));
  }
  const WorkspaceIdentity& identity = record_.identity;
  const Json of_app = TRY(context_.reader.SettingsOfApp(identity.project, identity.app));
  if (std::string layers = fmt::format("{}{}", of_app.text(), record_.settings.text());
      layers != read_layers_) {
    WorkspaceSettings settings = TRY(ResolveSettings(context_.options, of_app, record_.settings));
    if (settings.image != provisions_.settings.image ||
        settings.backend != provisions_.settings.backend)
      wanted_footing_.reset();
    provisions_ = {.settings = std::move(settings), .is_dedicated = !identity.chat.empty()};
    read_layers_ = std::move(layers);
  }
  wanted_ = read_layers_;
  provisions_.skills.clear();
  for (const std::string& reference : provisions_.settings.skills) {
    Result<SkillVersion> skill = context_.skill_reader.Find(identity.project, reference);
    if (!skill && skill.error().kind == ErrorKind::kNotFound) continue;  // It has been deleted.
    wanted_ += provisions_.skills.emplace_back(TRY(std::move(skill))).archive.name;
  }
  if (!identity.is_of_skill()) return {};
  const Result<SkillVersion> latest = context_.skill_reader.Find(identity.project, identity.user);
  if (latest || latest.error().kind != ErrorKind::kNotFound) provisions_.seed = TRY(latest).archive;
  return {};
}

void Workspace::CheckImage() {
  const auto take = [this](const Result<std::string>& image) {
    const Footing target{image.value_or(""), provisions_.settings.backend};
    const FailedUpgrade& last = record_.failed_upgrade;
    const bool has_just_failed =
        target == last.target && std::chrono::abs(Now() - last.time) < kUpgradeRetryDelay;
    wanted_footing_ = has_just_failed ? record_.footing() : target;
    if (!image) NoteFailedUpgrade(target, image.error().message);
    if (target == record_.footing()) record_.failed_upgrade = {};
    // It has no disk to fall back on.
    if (record_.state == kArchived)
      wanted_footing_ = {image.value_or(record_.image), target.backend};
    is_busy_ = false;
    Advance();
  };
  is_busy_ = true;
  const Result<WorkspaceBackend*> backend = context_.Backend(provisions_.settings.backend);
  work_ = backend
              ? (*backend)->FindImage(provisions_.settings.image, take)
              : Soon(context_.loop, [take, why = backend.error()] { take(std::unexpected(why)); });
}

void Workspace::NoteFailedUpgrade(const Footing& target, const std::string& cause) {
  record_.failed_upgrade = {.target = target, .message = ToUtf8(cause), .time = Now()};
  wanted_footing_ = record_.footing();
}

Situation Workspace::Assess() const {
  return {.state = record_.state,
          .unfinished = record_.operation,
          .step = record_.step,
          .has_old_settings = wanted_ != applied_,
          .has_old_image = wanted_footing_.value_or(record_.footing()) != record_.footing(),
          .must_absorb = !requests_.empty() && !requests_.front().wish.inflow.archive.name.empty()};
}

Result<> Workspace::OutcomeFor(WorkspaceState goal) const {
  if (record_.state == kDeleted && goal != kDeleted)
    return Fail("the workspace has been deleted", ErrorKind::kNotFound);
  if (record_.state != kMerged || goal != kRunning) return {};
  return Fail("the workspace has been merged into " + record_.merged_into, ErrorKind::kConflict);
}

void Workspace::AnswerFirst(const Result<>& result) {
  const Request request = std::move(requests_.front());
  requests_.pop_front();
  if (request.wish.goal == kRunning || request.wish.goal == kPaused) Touch();
  if (!MayBeBooted(record_))
    wanted_footing_.reset();  // Its name may mean another by the next start.
  if (const auto done = request.done.lock()) (*done)(result);
}

void Workspace::Rest() {
  hurry_.Cancel();
  if (MayBeBooted(record_)) return WatchIdleness();
  if (is_saved_ || record_.state == kDeleted) return std::exchange(on_dormant_, nullptr)();
  retry_.Start(kRetryDelay, [this] { SaveAndAdvance(); });
}

void Workspace::Begin(const Transition& transition) {
  if (std::exchange(record_.operation, &transition) != &transition) {
    record_.step = 0;
    if (transition.adopts_draft) {
      record_.spare = {std::max(record_.disk.generation, record_.spare.generation) + 1,
                       wanted_footing_.value_or(record_.footing()).backend};
    }
  }
  is_busy_ = true;
  retry_.Cancel();
  RecordStep();
}

void Workspace::RecordStep() {
  const Step step = record_.operation->steps.at(record_.step);
  if (step == Step::kPack) record_.archive = {.name = NewId(record_.id + "_") + ".tar.zst"};
  Save([this, step](const Result<>& saved) {
    // Only a record that is saved shows that no other replica has taken over.
    const bool may_go_on = record_.operation->is_teardown && record_.holder.empty();
    if (!saved && !may_go_on) return OnFailure(saved.error());
    Log(LogLevel::kInfo, "workspace_step")
        .With("id", record_.id)
        .With("operation", record_.operation->name)
        .With("step", NameOf(step));
    MaybeCrash("");
    Steps::Orders orders{.provisions = provisions_,
                         .draft_image = wanted_footing_.value_or(record_.footing()).image};
    if (step == Step::kAbsorb) orders.inflow = requests_.front().wish.inflow;
    steps_.Take(step, std::move(orders), std::bind_front(&Workspace::OnStepTaken, this));
  });
}

// A store or an engine that is away must not keep a whole disk from its user. A consolidation finds
// what was left.
bool Workspace::LeaveBehind(const Error& error) {
  const Step step = record_.operation->steps.at(record_.step);
  const bool is_of_spare = step == Step::kRemoveDraft || step == Step::kRemoveOldDisk;
  const bool is_away =
      error.kind == ErrorKind::kUnavailable || error.kind == ErrorKind::kWorkspacesUnavailable;
  if (!is_away || record_.operation->result == kDeleted ||
      (!is_of_spare && step != Step::kDropArchive))
    return false;
  Log(LogLevel::kWarning, "left_behind")
      .With("name", is_of_spare ? record_.DiskName(record_.spare) : record_.archive.name)
      .With("cause", ToUtf8(error.message));
  is_of_spare ? record_.spare.backend.clear() : void(record_.archive = {});
  return true;
}

void Workspace::OnStepTaken(const Result<>& result) {
  if (!result && !LeaveBehind(result.error())) return OnFailure(result.error());
  MaybeCrash(".done");
  const Transition& operation = *record_.operation;
  const Step taken = operation.steps.at(record_.step);
  if (taken == Step::kPrepare) applied_ = wanted_;
  if (taken == Step::kAbsorb) requests_.front().wish.inflow = {};
  if (taken == Step::kAbsorb || taken == Step::kFillDraft) Touch();
  if (++record_.step == operation.undoable_steps && operation.adopts_draft) {
    const std::string image = wanted_footing_.value_or(record_.footing()).image;
    if (record_.image != image || record_.state != kArchived) record_.failed_upgrade = {};
    record_.image = image;
    std::swap(record_.disk, record_.spare);
    record_.startup = {};
  }
  if (record_.step < operation.steps.size()) return RecordStep();
  record_.state = std::exchange(record_.operation, nullptr)->result;
  if (record_.state != kDeleted) return SaveAndAdvance();
  is_busy_ = false;
  AdvanceSoon();
}

void Workspace::OnFailure(const Error& error) {
  const Transition& failed = *record_.operation;
  const bool is_undone = failed.UndoAt(record_.step) != nullptr || failed.name == "create";
  const std::string cause = ToUtf8(error.message);
  Log(LogLevel::kWarning, "workspace_failed")
      .With("id", record_.id)
      .With("operation", failed.name)
      .With("cause", cause);
  is_busy_ = false;
  if (failed.name == "upgrade" && is_undone) {
    NoteFailedUpgrade(wanted_footing_.value_or(Footing()), cause);
    return AdvanceSoon();  // Those who wait get the old one.
  }
  if (failed.name == "create") {
    record_.operation = FindTransition("delete");
    record_.step = 0;
  }
  if (!must_stop_)
    must_stop_ = {.kind = "failed",
                  .message = fmt::format("it failed to {}: {}", failed.name, cause)};
  // Those who wait for the same thing would only repeat it.
  const auto is_alike = [&](const Wish& wish) {
    return wish.goal == requests_.front().wish.goal &&
           wish.inflow.chat == requests_.front().wish.inflow.chat;
  };
  auto count = std::ranges::find_if_not(requests_, is_alike, &Request::wish) - requests_.begin();
  for (; count > 0; --count) AnswerFirst(std::unexpected(error));
  if (is_undone || !requests_.empty()) return AdvanceSoon();
  advancing_.reset();
  retry_.Start(kRetryDelay, [this] { Advance(); });
}

void Workspace::Save(Done<> done) {
  ++record_.revision;
  work_ = context_.workers.Run(
      [records = context_.records, record = record_] { return records.Save(record); },
      [this, done = std::move(done)](const Result<bool>& saved) mutable {
        if (saved && !*saved) return Abandon();
        is_saved_ = saved.has_value();
        done(saved ? Result<>() : std::unexpected(saved.error()));
      });
}

// If this is not saved, a restart only repeats the last step or undoes the last operation.
void Workspace::SaveAndAdvance() {
  is_busy_ = true;
  Save([this](const Result<>& /*saved*/) {
    is_busy_ = false;
    AdvanceSoon();
  });
}

void Workspace::OnAgentLost(const std::string& cause) {
  if (MayBeBooted(record_)) must_stop_ = {.kind = "crashed", .message = "its agent ended" + cause};
  AdvanceSoon();
}

void Workspace::HurryStartup() {
  if (hurry_.pending()) return;
  hurry_.Start(kStartupGrace, [this] {
    const auto stop = std::ranges::find_if(requests_, EndsCompute, &Request::wish);
    if (stop == requests_.end()) return;
    HurryStartup();
    if (computer() == nullptr || !computer()->IsSlowToPrepare()) return;
    must_stop_ = stop->wish.reason;
    steps_.computer()->InterruptPreparing(
        {computer()->is_running_script() ? "the workspace was stopped during its startup script"
                                         : "the workspace was stopped while its agent was silent",
         ErrorKind::kConflict});
  });
}

void Workspace::Touch() {
  last_use_ = Clock::now();
  record_.used_at = Now();
}

void Workspace::WatchIdleness() {
  const Seconds limit = provisions_.settings.idle_time;
  idle_.Start(limit - (Clock::now() - last_use_), [this, limit] {
    if (is_busy_ || !requests_.empty() || !MayBeBooted(record_)) return;  // Rest comes back here.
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
