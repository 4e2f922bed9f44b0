#include "run/history.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/expiry_clock.h"
#include "base/log.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr Seconds kBatchTime{0.2};
constexpr Seconds kRetryTime{1};
constexpr MiB kMostUnwritten{64};

constexpr std::string_view kColumns =
    "id, project, status, error_kind, language, execution, node, summary";

constexpr std::string_view kInterruptedDetails =
    R"({"error":{"kind":"interrupted","message":"the daemon died before the run had finished"},)"
    R"("stdout":"","stderr":"","truncated":false})";

RunRecord RecordOf(SqlRow row) {
  RunRecord record{row[0], row[1], row[2], row[3],
                   row[4], row[5], row[6], Json::FromTrustedText(row[7])};
  if (row.columns.size() > 8) record.details = Json::FromTrustedText(std::move(row.columns[8]));
  return record;
}

// The column that each filter is held against, with the filter's text.
auto Conditions(const RunFilter& filter) {
  using Condition = std::tuple<std::string_view, std::string RunRecord::*, const std::string&>;
  return std::array{Condition{"status", &RunRecord::status, filter.status},
                    Condition{"error_kind", &RunRecord::error_kind, filter.error_kind},
                    Condition{"language", &RunRecord::language, filter.language},
                    Condition{"execution", &RunRecord::execution, filter.execution},
                    Condition{"node", &RunRecord::node, filter.node}};
}

}  // namespace

bool RunFilter::Matches(const RunRecord& record) const {
  for (const auto& [column, member, wanted] : Conditions(*this)) {
    if (!wanted.empty() && record.*member != wanted) return false;
  }
  return record.project == project && record.id >= from_id && record.id < page.before;
}

History::History(EventLoop& loop, Storage& storage, const HistoryOptions& options)
    : storage_(storage), options_(options), timer_(loop) {
  if (storage.database().is_shared()) {
    storage.replicas().Listen({.on_departure = [this] {
      storage_.workers().Post([this] { std::ignore = InterruptOrphans(); });
    }});
    return;
  }
  // As ordinary records, so that a full disk does not stop the daemon from starting.
  const Result<SqlRows> unfinished = storage.database().Query(
      fmt::format("SELECT {} FROM runs WHERE status = 'queued'", kColumns));
  for (const SqlRow& row : unfinished.value_or(SqlRows())) {
    RunRecord record = RecordOf(row);
    record.status = "error";
    record.error_kind = NameOf(FailureKind::kInterrupted);
    record.details = Json::FromTrustedText(std::string(kInterruptedDetails));
    Add(std::move(record), true);
  }
}

Result<> History::InterruptOrphans() {
  return storage_.database().Execute(fmt::format("UPDATE runs SET status = 'error', error_kind = "
                                                 "?, details = ? WHERE status = 'queued' AND "
                                                 "substr(id, {}) NOT IN (SELECT id FROM replicas)",
                                                 kReplicaInRunId + 1),
                                     {NameOf(FailureKind::kInterrupted), kInterruptedDetails});
}

History::~History() {
  storage_.workers().Drain();
  std::ignore = Flush();
}

void History::Add(RunRecord record, bool is_needed) {
  const std::lock_guard lock(mutex_);
  if (unwritten_bytes_ > kMostUnwritten.bytes() && !is_needed) {
    ++dropped_;
    return;
  }
  unwritten_bytes_ += record.Size();
  unwritten_.push_back(std::move(record));
  const bool is_urgent =
      !is_failing_ && (is_needed || unwritten_bytes_ > kMostUnwritten.bytes() / 8);
  if (!flush_ && (is_urgent || !timer_.pending())) FlushSoon(is_urgent ? Seconds() : kBatchTime);
}

void History::FlushSoon(Seconds delay) {
  const auto on_flushed = [this](const Result<>& flushed) {
    flush_.reset();
    if (!flushed && !is_failing_) {
      Log(LogLevel::kError, "history_delayed").With("cause", flushed.error().message);
    }
    is_failing_ = !flushed;
    const std::lock_guard lock(mutex_);
    if (!unwritten_.empty()) FlushSoon(is_failing_ ? kRetryTime : kBatchTime);
  };
  timer_.Start(delay, [this, on_flushed] {
    flush_ = storage_.workers().Run([this] { return Flush(); }, on_flushed);
  });
}

Result<> History::Insert(const std::deque<RunRecord>& records) {
  Database& database = storage_.database();
  std::int64_t position = 0;
  const auto reserve = [&]() -> Result<> {
    std::int64_t size = 0;
    for (const RunRecord& record : records) size += static_cast<std::int64_t>(record.Size());
    position =
        TRY(database.Query(
                "UPDATE store SET history_size = history_size + ? RETURNING history_size", {size}))
            .at(0)
            .Integer(0) -
        size;
    return {};
  };
  // Within the transaction, that row would have the replicas write one at a time.
  if (database.is_shared()) TRY(reserve());
  return database.Transact([&]() -> Result<> {
    if (!database.is_shared()) TRY(reserve());
    std::int64_t newest = 0;
    for (const RunRecord& r : records) {
      newest = std::exchange(position, position + r.Size());
      TRY(
          database.Execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT "
                           "(id) DO UPDATE SET (position, size, status, error_kind, summary, "
                           "details) = (excluded.position, excluded.size, excluded.status, "
                           "excluded.error_kind, excluded.summary, excluded.details)",
                           {newest, r.Size(), r.id, r.project, r.status, r.error_kind, r.language,
                            r.execution, r.node, r.summary.text(), r.details.text()}));
    }
    const std::int64_t oldest = position - static_cast<std::int64_t>(options_.size.bytes());
    return database.Execute("DELETE FROM runs WHERE position < ? AND status != 'queued'",
                            {std::min(oldest, newest)});
  });
}

Result<> History::Write(const RunRecord& record) { return Insert({record}); }

// Records stay in the queue until they are written, so that Get always finds them in one place.
Result<> History::Flush() {
  const std::lock_guard turn(flushing_);
  std::unique_lock lock(mutex_);
  const std::deque<RunRecord> batch = unwritten_;
  lock.unlock();
  if (batch.empty()) return {};
  TRY(Insert(batch));
  lock.lock();
  for (const RunRecord& record : batch) {
    unwritten_bytes_ -= record.Size();
    unwritten_.pop_front();
  }
  return {};
}

std::string History::OldestKeptId() const {
  if (options_.expiry == Seconds()) return "";
  return IdBoundary(kRunIdPrefix, Later(NowForExpiry(options_.expiry), -options_.expiry));
}

Result<RunRecord> History::Get(const std::string& project, const std::string& id) {
  // What a caller has seen should outlive a crash, so only a full disk leaves it in memory.
  if (!Flush()) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(unwritten_, id, &RunRecord::id);
    if (found != unwritten_.end() && found->project == project) return *found;
  }
  SqlRows rows = TRY(storage_.database().Query(
      fmt::format("SELECT {}, details FROM runs WHERE id = ? AND project = ? AND id >= ?",
                  kColumns),
      {id, project, OldestKeptId()}));
  if (rows.empty()) return Fail("there is no run " + Quoted(id), ErrorKind::kNotFound);
  return RecordOf(std::move(rows[0]));
}

Result<std::vector<RunRecord>> History::List(const RunFilter& filter) {
  std::ignore = Flush();  // On a full disk, the rest is still worth showing.
  const std::string from_id = std::max(filter.from_id, OldestKeptId());
  std::string sql =
      fmt::format("SELECT {} FROM runs WHERE project = ? AND id >= ? AND id < ?", kColumns);
  std::vector<SqlValue> values{filter.project, from_id, filter.page.before};
  for (const auto& [column, member, wanted] : Conditions(filter)) {
    if (wanted.empty()) continue;
    sql +=
        fmt::format(" AND {0} = ? AND {0} != ''", column);  // The last lets a partial index serve.
    values.emplace_back(wanted);
  }
  values.emplace_back(filter.page.limit + 1);
  SqlRows rows = TRY(storage_.database().Query(sql + " ORDER BY id DESC LIMIT ?", values));
  std::vector<RunRecord> records;
  for (SqlRow& row : rows) records.push_back(RecordOf(std::move(row)));
  return records;
}

Result<> History::RemoveExpired() {
  // In portions, so that others get their turn at the database.
  const std::string sql =
      "DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE id < ? LIMIT 1000) RETURNING 1";
  const std::string oldest = OldestKeptId();
  while (!TRY(storage_.database().Query(sql, {oldest})).empty()) {
  }
  return {};
}

}  // namespace sandlot
