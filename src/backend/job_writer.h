// Gives the bytes of a sandbox's job pipe, a piece at a time; see channel/job.h.
#pragma once

#include <string>

#include "backend/run_backend.h"

namespace sandlot {

class JobWriter {
 public:
  // `job` must outlive this.
  JobWriter(const Job& job, const RunLimits& limits);

  // What is to be sent next; empty at the end.
  Result<std::string_view> Peek();
  void Advance(std::size_t size);

  std::uint64_t sent() const { return sent_; }

 private:
  Result<> Refill();

  const Job& job_;
  std::string_view json_left_;
  std::size_t next_file_ = 0;
  UniqueFd file_;
  std::uint64_t left_of_file_ = 0;
  std::string buffer_;
  std::uint64_t sent_ = 0;
};

}  // namespace sandlot
