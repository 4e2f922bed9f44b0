#include "jail/cgroup_meter.h"

#include <fcntl.h>

#include <array>
#include <charconv>

namespace sandlot {
namespace {

UniqueFd OpenInAny(std::span<const UniqueFd> directories, const char* name) {
  for (const UniqueFd& directory : directories) {
    if (UniqueFd file{::openat(directory.get(), name, O_RDONLY | O_CLOEXEC)}) return file;
  }
  return {};
}

template <std::size_t kSize = 512>
class Counters {
 public:
  explicit Counters(const UniqueFd& file)
      : text_(buffer_.data(),
              std::max<ssize_t>(0, ::pread(file.get(), buffer_.data(), buffer_.size(), 0))) {}

  // The number after `label`, or at the start if that is empty.
  std::uint64_t operator[](std::string_view label) const {
    std::uint64_t value = 0;
    if (const std::size_t at = text_.find(label); at != std::string_view::npos) {
      std::from_chars(text_.begin() + at + label.size(), text_.end(), value);
    }
    return value;
  }

 private:
  std::array<char, kSize> buffer_{};
  std::string_view text_;
};

}  // namespace

CgroupMeter::Reading CgroupMeter::Reading::operator-(const Reading& earlier) const {
  return {.cpu = cpu - earlier.cpu,
          .memory_kills = memory_kills - earlier.memory_kills,
          .memory_limit_hits = memory_limit_hits - earlier.memory_limit_hits,
          .refused_processes = refused_processes - earlier.refused_processes};
}

Result<CgroupMeter> CgroupMeter::Open(std::span<const UniqueFd> directories) {
  CgroupMeter meter;
  meter.memory_events_ = OpenInAny(directories, "memory.oom_control");
  meter.v1_ = static_cast<bool>(meter.memory_events_);
  if (meter.v1_) {
    meter.memory_failures_ = OpenInAny(directories, "memory.failcnt");
  } else {
    meter.memory_events_ = OpenInAny(directories, "memory.events");
  }
  meter.cpu_ = OpenInAny(directories, meter.v1_ ? "cpuacct.usage" : "cpu.stat");
  meter.memory_ = OpenInAny(directories, meter.v1_ ? "memory.usage_in_bytes" : "memory.current");
  meter.process_events_ = OpenInAny(directories, "pids.events");
  if (!meter.cpu_ || !meter.memory_ || !meter.memory_events_ || !meter.process_events_) {
    return SystemError("open a cgroup's counters");
  }
  return meter;
}

CgroupMeter::Reading CgroupMeter::Read() const {
  const Counters cpu(cpu_);
  const Counters memory(memory_events_);
  return {.cpu = std::chrono::nanoseconds(v1_ ? cpu[""] : cpu["usage_usec "] * 1000),
          .memory_kills = memory["\noom_kill "],
          .memory_limit_hits = v1_ ? Counters(memory_failures_)[""] : memory["\noom "],
          .refused_processes = Counters(process_events_)["max "]};
}

std::uint64_t CgroupMeter::CurrentMemory() const { return Counters(memory_)[""]; }

std::uint64_t CgroupMeter::CachedMemory(std::span<const UniqueFd> directories) {
  const Counters<4096> kinds(OpenInAny(directories, "memory.stat"));
  return kinds["\nactive_file "] + kinds["\ninactive_file "];
}

}  // namespace sandlot
