// Finished runs, written to the database in batches so that no request waits for it. While the disk
// is full they wait in memory, up to a bound.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>

#include "project/storage.h"
#include "run/run_record.h"

namespace sandlot {

// An empty text matches anything.
struct RunFilter {
  bool Matches(const RunRecord& record) const;

  std::string project;
  std::string status;
  std::string error_kind;
  std::string language;
  std::string execution;
  std::string node;
  std::string from_id;  // The lowest.
  PageRequest page;
};

class History {
 public:
  // Marks the runs that an earlier daemon, or a replica that has gone, left unfinished.
  History(EventLoop& loop, Storage& storage, const HistoryOptions& options);

  // Waits for the storage's workers, and writes what is left.
  ~History();

  // For the event loop. Takes the place of an earlier record of the same run.
  // A record that is needed is written at once, and never dropped.
  void Add(RunRecord record, bool is_needed);

  // The rest block.
  Result<> Write(const RunRecord& record);
  Result<> Flush();
  Result<RunRecord> Get(const std::string& project, const std::string& id);

  // Without details, and with one more than the page's limit if there are more.
  Result<std::vector<RunRecord>> List(const RunFilter& filter);

  Result<> RemoveExpired();

  const HistoryOptions& options() const { return options_; }
  std::uint64_t dropped() const { return dropped_; }

 private:
  Result<> InterruptOrphans();
  Result<> Insert(const std::deque<RunRecord>& records);
  void FlushSoon(Seconds delay);
  std::string OldestKeptId() const;

  Storage& storage_;
  HistoryOptions options_;
  std::mutex flushing_;
  std::mutex mutex_;  // For the two below.
  std::deque<RunRecord> unwritten_;
  std::uint64_t unwritten_bytes_ = 0;
  std::atomic<std::uint64_t> dropped_ = 0;
  bool is_failing_ = false;
  Timer timer_;
  std::unique_ptr<Operation> flush_;
};

}  // namespace sandlot
