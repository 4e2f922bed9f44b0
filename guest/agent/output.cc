#include "agent/output.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/text.h"

namespace sandlot::agent {

Output::~Output() {
  if (log_) ::unlink(log_path_.c_str());
}

void Output::WriteLog(std::string_view bytes) {
  bytes = bytes.substr(0, log_bytes_ - logged_);
  if (!log_ || bytes.empty()) return;
  const ssize_t size = ::write(log_.get(), bytes.data(), bytes.size());
  logged_ += std::max<ssize_t>(size, 0);
  // The disk is full. Going on later would leave a gap.
  if (std::cmp_less(size, bytes.size())) log_bytes_ = logged_;
}

void Output::Append(std::string_view bytes) {
  const bool was_cut = is_cut();
  total_ += bytes.size();
  if (is_cut() && !was_cut && log_bytes_ > 0) {
    log_ = UniqueFd(::open(log_path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    WriteLog(held_);
  }
  WriteLog(bytes);
  // Not at every call, so that the moves cost no more than a multiple of the bytes.
  if (held_.size() > tail_bytes_ + (tail_bytes_ / 4)) held_.erase(0, held_.size() - tail_bytes_);
  held_ += bytes;
}

std::string Output::Text() const {
  if (!is_cut()) return held_;
  std::string_view tail = std::string_view(held_).substr(held_.size() - tail_bytes_);
  for (int i = 0; i < 3 && !tail.empty() && CountCharacters(tail.substr(0, 1)) == 0; ++i) {
    tail.remove_prefix(1);
  }
  std::string where = "they could not be saved";
  if (logged_ > 0) {
    where = logged_ == total_ ? "all the output is in " + log_path_
                              : fmt::format("the first {} are in {}", logged_, log_path_);
  }
  return fmt::format("[{} earlier bytes left out; {}]\n{}", total_ - tail.size(), where, tail);
}

void Output::WriteMembers(JsonWriter& json, const std::string& name) const {
  json.Member(name, ToUtf8(Text())).Member(name + "_bytes", total_);
  if (logged_ > 0) json.Member(name + "_file", log_path_);
}

}  // namespace sandlot::agent
