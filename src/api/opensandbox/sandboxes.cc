#include "api/opensandbox/sandboxes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/expiry_clock.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kMostLabels = 256;
constexpr std::size_t kLongestLabel = 63;
constexpr Seconds kLongestSweepPause{30};  // Another replica may have stored an expiry.
constexpr Seconds kTimeToCreate{600};

constexpr std::string_view kSelectSandboxes =
    "SELECT s.id, s.project, s.created_at, s.expires_at, s.metadata, s.details, w.state, "
    "w.operation FROM sandboxes s LEFT JOIN workspaces w ON w.id = s.id WHERE ";

// Their ends are dates, which clients put off again and again. After a jump of the clock they have
// an hour to do so.
WallTime NowForSandboxes() { return NowForExpiry(Seconds(3600)); }

bool IsLabelPart(std::string_view text, std::string_view punctuation, std::size_t longest) {
  return IsPlainName(text, punctuation, longest) && std::isalnum(text.front()) != 0 &&
         std::isalnum(text.back()) != 0;
}

Result<> CheckLabelName(std::string_view name) {
  const std::size_t slash = name.find('/');
  if (name.starts_with("opensandbox.io/"))
    return Invalid("metadata may not have the prefix opensandbox.io/");
  if (IsLabelPart(name.substr(slash + 1), "-_.", kLongestLabel) &&
      (slash == name.npos || IsLabelPart(name.substr(0, slash), "-.", 253))) {
    return {};
  }
  return Invalid(fmt::format(
      "metadata has {}, which is no label's name: up to {} letters, digits and inner -_.",
      Quoted(name), kLongestLabel));
}

std::string TextOfLabels(const Labels& labels) { return JsonWriter().Object(labels).Take(); }

Labels LabelsIn(const std::string& text) {
  Labels labels;
  for (auto items = Json::FromTrustedText(text).Items(); auto item = items.Next();)
    labels[item->name] = item->value.String();
  return labels;
}

Result<std::vector<SandboxRecord>> SelectSandboxes(Database& database, const std::string& where,
                                                   const std::vector<SqlValue>& values) {
  const SqlRows rows = TRY(database.Query(std::string(kSelectSandboxes) + where, values));
  std::vector<SandboxRecord> sandboxes;
  for (const SqlRow& row : rows) {
    sandboxes.push_back({.id = row[0],
                         .project = row[1],
                         .created_at = row.Time(2),
                         .expires_at = row.Time(3),
                         .labels = LabelsIn(row[4]),
                         .details = Json::FromTrustedText(row[5]),
                         .state = FindWorkspaceState(row[6]).value_or(WorkspaceState::kDeleted),
                         .operation = FindTransition(row[7])});
  }
  return sandboxes;
}

std::unexpected<Error> NoSuchSandbox(const std::string& id) {
  return Fail("there is no sandbox " + Quoted(id), ErrorKind::kNotFound);
}

// Passes on all failures but that kind.
Done<> Excusing(ErrorKind kind, Done<> done) {
  return [kind, done = std::move(done)](const Result<>& outcome) mutable {
    done(Is(outcome, kind) ? Result<>() : outcome);
  };
}

}  // namespace

Result<Labels> PatchLabels(Labels labels, const Json& changes) {
  for (auto items = changes.Items(); const auto item = items.Next();) {
    TRY(CheckLabelName(item->name));
    const std::string value = item->value.String();
    if (item->value.is(Json::Kind::kNull)) {
      labels.erase(item->name);
    } else if (item->value.is(Json::Kind::kString) &&
               (value.empty() || IsLabelPart(value, "-_.", kLongestLabel))) {
      labels[item->name] = value;
    } else {
      return Invalid(
          fmt::format("metadata.{} must be a string of up to {} letters, digits and inner -_.",
                      item->name, kLongestLabel));
    }
    if (labels.size() > kMostLabels)
      return Invalid(fmt::format("metadata may have {} labels", kMostLabels));
  }
  return labels;
}

Sandboxes::Sandboxes(Storage& storage, WorkspaceService& workspaces)
    : storage_(storage), workspaces_(workspaces), timer_(workspaces.context().loop) {
  SweepBy(NowForSandboxes());
}

Result<SandboxRecord> Sandboxes::Get(const Project& project, const std::string& id) const {
  if (!IsPlainName(id, "_", 60)) return NoSuchSandbox(id);
  std::vector<SandboxRecord> found =
      TRY(SelectSandboxes(storage_.reader(), "s.id = ? AND s.project = ? AND s.expires_at > ?",
                          {id, project.name, NowForSandboxes()}));
  if (found.empty() || found[0].state == WorkspaceState::kDeleted) return NoSuchSandbox(id);
  return std::move(found[0]);
}

Result<std::vector<SandboxRecord>> Sandboxes::List(const std::string& project,
                                                   const Labels& labels) const {
  // The database only narrows it down.
  std::string pattern = "%";
  for (const auto& [name, value] : labels) {
    if (!CheckLabelName(name) || (!value.empty() && !IsLabelPart(value, "-_.", kLongestLabel)))
      return std::vector<SandboxRecord>();
    if (pattern.size() < 1000) pattern += fmt::format(R"("{}":"{}"%)", name, value);
  }
  std::vector<SandboxRecord> found = TRY(
      SelectSandboxes(storage_.database(),
                      "s.project = ? AND s.expires_at > ? AND s.metadata LIKE ? ORDER BY s.id DESC",
                      {project, NowForSandboxes(), pattern}));
  std::erase_if(found, [&](const SandboxRecord& sandbox) {
    return sandbox.state == WorkspaceState::kDeleted ||
           !std::ranges::includes(sandbox.labels, labels);
  });
  return found;
}

Result<> Sandboxes::Insert(const SandboxRecord& sandbox) const {
  return storage_.database().Execute(
      "INSERT INTO sandboxes VALUES (?, ?, ?, ?, ?, ?)",
      {sandbox.id, sandbox.project, sandbox.created_at, sandbox.expires_at,
       TextOfLabels(sandbox.labels), sandbox.details.text()});
}

Result<> Sandboxes::Renew(const std::string& id, WallTime expires_at) const {
  const SqlRows rows = TRY(storage_.database().Query(
      "UPDATE sandboxes SET expires_at = ? WHERE id = ? AND expires_at > ? RETURNING 1",
      {expires_at, id, NowForSandboxes()}));
  return rows.empty() ? NoSuchSandbox(id) : Result<>();
}

Result<Labels> Sandboxes::Relabel(const std::string& id, const Json& changes) const {
  Database& database = storage_.database();
  Labels labels;
  TRY(database.Transact(id, [&]() -> Result<> {
    const SqlRows rows = TRY(database.Query("SELECT metadata FROM sandboxes WHERE id = ?", {id}));
    if (rows.empty()) return NoSuchSandbox(id);
    labels = TRY(PatchLabels(LabelsIn(rows[0][0]), changes));
    return database.Execute("UPDATE sandboxes SET metadata = ? WHERE id = ?",
                            {TextOfLabels(labels), id});
  }));
  return labels;
}

std::unique_ptr<Operation> Sandboxes::Remove(const SandboxRecord& sandbox, Done<> done) const {
  using Started = Result<std::unique_ptr<Operation>>;
  auto sequence = std::make_unique<Sequence>(workspaces_.context().loop, std::move(done));
  sequence->Add([this, sandbox](Done<> deleted) {
    Started started = workspaces_.Reach(
        {.name = sandbox.project}, sandbox.id, {.goal = WorkspaceState::kDeleted},
        Keeping<WorkspaceRecord>(Excusing(ErrorKind::kNotFound, std::move(deleted)),
                                 [](const WorkspaceRecord&) {}));
    return Is(started, ErrorKind::kNotFound) ? Started(nullptr) : std::move(started);
  });
  for (auto items = sandbox.details["own_volumes"].Items(); const auto item = items.Next();) {
    // One that another sandbox has mounted meanwhile stays.
    sequence->Add([this, project = sandbox.project, name = item->value.String()](Done<> deleted) {
      return workspaces_.volumes().Delete(project, name,
                                          Excusing(ErrorKind::kConflict, std::move(deleted)));
    });
  }
  sequence->Add([this, id = sandbox.id](Done<> forgotten) {
    const auto forget = [&database = storage_.database(), id] {
      return database.Execute("DELETE FROM sandboxes WHERE id = ?", {id});
    };
    return storage_.workers().Run(forget, std::move(forgotten));
  });
  return sequence;
}

void Sandboxes::SweepBy(WallTime time) {
  next_sweep_ = std::min({next_sweep_, time, Later(NowForSandboxes(), kLongestSweepPause)});
  if (!sweep_) timer_.Start(next_sweep_ - NowForSandboxes(), [this] { Sweep(); });
}

auto Sandboxes::FindDue() const -> Result<Due> {
  Database& database = storage_.database();
  const WallTime now = NowForSandboxes();
  Due due{.sandboxes = TRY(
              SelectSandboxes(database, "s.expires_at <= ? OR (w.id IS NULL AND s.created_at < ?)",
                              {now, Later(now, -kTimeToCreate)}))};
  const SqlRows next = TRY(database.Query(
      "SELECT expires_at FROM sandboxes WHERE expires_at > ? ORDER BY expires_at LIMIT 1", {now}));
  due.next = next.empty() ? WallTime::max() : next[0].Time(0);
  return due;
}

void Sandboxes::Sweep() {
  // What fails is tried again, and holds up nothing else.
  const auto noting = [](Done<> done) {
    return [done = std::move(done)](const Result<>& outcome) mutable {
      if (!outcome)
        Log(LogLevel::kWarning, "sweep_failed").With("cause", ToUtf8(outcome.error().message));
      done({});
    };
  };
  next_sweep_ = WallTime::max();
  sweep_ = std::make_unique<Sequence>(workspaces_.context().loop, [this](const Result<>&) {
    sweep_.reset();
    SweepBy(WallTime::max());
  });
  const auto plan = [this, noting](const Due& due) {
    SweepBy(due.next);
    for (const SandboxRecord& sandbox : due.sandboxes)
      sweep_->Add([this, sandbox, noting](Done<> done) {
        return Remove(sandbox, noting(std::move(done)));
      });
    sweep_->Add([this, noting](Done<> done) {
      return workspaces_.volumes().Sweep(noting(std::move(done)));
    });
  };
  sweep_->Add([this, plan](Done<> done) {
    return storage_.workers().Run(std::bind_front(&Sandboxes::FindDue, this),
                                  Keeping<Due>(std::move(done), plan));
  });
}

}  // namespace sandlot
