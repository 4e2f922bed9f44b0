// What a command has printed on one stream: its tail in memory, and once there is more than that,
// its head in a log file too.
#pragma once

#include <cstdint>
#include <string>

#include "base/json_writer.h"
#include "base/unique_fd.h"

namespace sandlot::agent {

class Output {
 public:
  Output(std::string log_path, std::size_t tail_bytes, std::uint64_t log_bytes)
      : log_path_(std::move(log_path)), tail_bytes_(tail_bytes), log_bytes_(log_bytes) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  void Append(std::string_view bytes);

  // The tail, after a line that says where the rest is, if there is any.
  std::string Text() const;

  // NAME, NAME_bytes, and NAME_file if there is one.
  void WriteMembers(JsonWriter& json, const std::string& name) const;

  // All that is kept from the start: in the log if that is open, or else in `held`.
  int log() const { return log_.get(); }
  std::string_view held() const { return held_; }

  bool is_cut() const { return total_ > tail_bytes_; }

 private:
  void WriteLog(std::string_view bytes);

  std::string log_path_;
  std::size_t tail_bytes_;
  std::uint64_t log_bytes_;
  std::string held_;
  std::uint64_t total_ = 0;
  std::uint64_t logged_ = 0;
  UniqueFd log_;
};

}  // namespace sandlot::agent
