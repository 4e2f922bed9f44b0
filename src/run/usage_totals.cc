#include "run/usage_totals.h"

#include <cmath>

namespace sandlot {
namespace {

constexpr Seconds kUsageBatchTime{1};

void AddTo(UsageTotals::Total& sum, const UsageTotals::Total& more) {
  sum.runs += more.runs;
  sum.cpu_us += more.cpu_us;
  sum.memory_mib_ms += more.memory_mib_ms;
}

}  // namespace

UsageTotals::~UsageTotals() {
  storage_.workers().Drain();
  std::ignore = Flush();
}

void UsageTotals::Add(const std::string& project, bool is_on_own_cloud, const Usage& usage) {
  // A guest has a say in its peak, and must not be able to overflow the sum.
  const double peak_mib = std::min(static_cast<double>(usage.peak_memory_bytes) / (1 << 20), 1e6);
  const std::lock_guard lock(mutex_);
  AddTo(unwritten_[{project, is_on_own_cloud}],
        {.runs = 1,
         .cpu_us = std::llround(usage.cpu.count() * 1000),
         .memory_mib_ms = std::llround(peak_mib * usage.wall.count())});
  if (!flush_ && !timer_.pending()) FlushSoon();
}

void UsageTotals::FlushSoon() {
  const auto on_flushed = [this](const Result<>&) {
    flush_.reset();
    const std::lock_guard lock(mutex_);
    if (!unwritten_.empty()) FlushSoon();
  };
  timer_.Start(kUsageBatchTime, [this, on_flushed] {
    flush_ = storage_.workers().Run([this] { return Flush(); }, on_flushed);
  });
}

Result<> UsageTotals::Flush() {
  const std::lock_guard turn(flushing_);
  std::unique_lock lock(mutex_);
  const Totals batch = std::exchange(unwritten_, {});
  lock.unlock();
  if (batch.empty()) return {};
  Database& database = storage_.database();
  Result<> written = database.Transact([&]() -> Result<> {
    for (const auto& [key, total] : batch) {
      TRY(database.Execute(
          "INSERT INTO usage_totals AS t VALUES (?, ?, ?, ?, ?) ON CONFLICT (project, "
          "is_on_own_cloud) DO UPDATE SET runs = t.runs + excluded.runs, cpu_us = t.cpu_us + "
          "excluded.cpu_us, memory_mib_ms = t.memory_mib_ms + excluded.memory_mib_ms",
          {key.first, key.second, total.runs, total.cpu_us, total.memory_mib_ms}));
    }
    return {};
  });
  if (written) return {};
  lock.lock();
  for (const auto& [key, total] : batch) AddTo(unwritten_[key], total);
  return written;
}

Result<UsageTotals::Total> UsageTotals::Get(const std::string& project, bool is_on_own_cloud) {
  const Totals::key_type key{project, is_on_own_cloud};
  const std::lock_guard turn(flushing_);  // Or a batch would be in neither place.
  const SqlRows rows = TRY(storage_.database().Query(
      "SELECT runs, cpu_us, memory_mib_ms FROM usage_totals WHERE project = ? AND "
      "is_on_own_cloud = ?",
      {project, key.second}));
  Total total;
  for (const SqlRow& row : rows) total = {row.Integer(0), row.Integer(1), row.Integer(2)};
  const std::lock_guard lock(mutex_);
  if (const auto found = unwritten_.find(key); found != unwritten_.end())
    AddTo(total, found->second);
  return total;
}

}  // namespace sandlot
