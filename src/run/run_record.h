// A run as the history has it: masked, and cut down to what the operator wants kept.
#pragma once

#include <string>

#include "run/prepare.h"
#include "run/run.h"

namespace sandlot {

inline constexpr std::string_view kRunIdPrefix = "run_";
inline constexpr std::size_t kReplicaInRunId = 34;  // The id of the one that ran it starts here.

// The settings in the section `history`.
struct HistoryOptions {
  bool enabled = true;
  bool values = true;
  std::uint64_t value_kib = 256;
  Seconds expiry{30 * 86400};
  MiB size{1024};
};

struct RunRecord {
  // Has no details yet.
  static RunRecord Begin(const std::string& id, const RunRequest& request, WallTime created_at);

  // `prepared` is null for a run that never got that far.
  void Complete(const RunRequest& request, const PreparedRun* prepared, const RunReport& report,
                const HistoryOptions& options);

  bool is_finished() const { return status == "ok" || status == "error"; }
  std::size_t Size() const;
  void WriteSummary(JsonWriter& json) const;
  std::string WithDetails() const;

  std::string id;
  std::string project;
  std::string status = "queued";  // Or running, ok or error.
  std::string error_kind;
  std::string language;
  std::string execution;
  std::string node;
  Json summary;  // Further members for listings.
  Json details;  // And for the run's own page.
};

}  // namespace sandlot
