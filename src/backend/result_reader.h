// Takes a sandbox's result pipe apart as it arrives, and bounds all of it; see channel/job.h.
#pragma once

#include <optional>
#include <string>

#include "backend/run_backend.h"

namespace sandlot {

Ending EndingOf(int wait_status);

class ResultReader {
 public:
  // Both must outlive this.
  ResultReader(const RunLimits& limits, JobListener& listener)
      : limits_(limits), listener_(listener) {}

  // Fails only if the listener does. Does nothing once there is an ending.
  Result<> Feed(std::string_view bytes);

  const std::optional<Ending>& ending() const { return ending_; }
  bool is_within_entry() const { return left_of_file_ > 0 || !frame_.empty(); }
  std::uint64_t peak_memory_bytes() const { return peak_memory_bytes_; }
  std::string& json() { return json_; }

 private:
  // Each takes some of `bytes`.
  void FeedJson(std::string_view& bytes);
  Result<> FeedFrame(std::string_view& bytes);
  Result<> FeedFile(std::string_view& bytes);

  Result<> OnFrame(const Frame& frame, std::string path);
  void CountText(std::size_t size);

  const RunLimits& limits_;
  JobListener& listener_;
  std::string json_;
  std::string frame_;  // With its path.
  std::uint64_t left_of_file_ = 0;
  std::uint64_t text_bytes_ = 0;
  std::uint64_t file_count_ = 0;
  std::uint64_t file_bytes_ = 0;
  std::optional<Ending> ending_;
  std::uint64_t peak_memory_bytes_ = 0;
};

}  // namespace sandlot
