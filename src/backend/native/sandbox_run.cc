#include "backend/native/sandbox_run.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "channel/job.h"

namespace sandlot {
namespace {

using JobSize = std::uint32_t;

// How late a spent CPU allowance, or a memory kill that spared the main process, is noticed.
constexpr Seconds kCheckInterval{0.25};

std::size_t ConsoleBytes(const RunLimits& limits) {
  constexpr std::size_t kLongestCharacter = 4;
  return (limits.console_characters + 1) * kLongestCharacter;
}

std::optional<ExitTrailer> TakeTrailer(std::string& stream) {
  ExitTrailer trailer;
  if (stream.size() < sizeof trailer) return std::nullopt;
  std::memcpy(&trailer, &stream[stream.size() - sizeof trailer], sizeof trailer);
  if (trailer.mark != ExitTrailer::kMark) return std::nullopt;
  stream.resize(stream.size() - sizeof trailer);
  return trailer;
}

Ending EndingOf(int wait_status) {
  if (WIFSIGNALED(wait_status)) return Signaled{WTERMSIG(wait_status)};
  return Exited{WEXITSTATUS(wait_status)};
}

}  // namespace

ssize_t SandboxRun::Stream::Read() {
  std::array<char, 65536> buffer;
  const ssize_t size = ::read(pipe.fd(), buffer.data(), buffer.size());
  if (size > 0) head.append(buffer.data(), std::min<std::size_t>(size, keep - head.size()));
  return size;
}

// The job goes out before anything else is set up, so that the guest works meanwhile.
SandboxRun::SandboxRun(EventLoop& loop, Sandbox sandbox, const Job& job, const RunLimits& limits,
                       Done done)
    : job_(job),
      limits_(limits),
      sent_(Feed(sandbox.job.get(), job.payload, 0)),
      slot_(std::move(sandbox.slot)),
      baseline_(sandbox.baseline),
      job_pipe_(loop, std::move(sandbox.job)),
      result_(loop, std::move(sandbox.result), limits.result.bytes() + sizeof(ExitTrailer) + 1),
      stdout_(loop, std::move(sandbox.stdout_pipe), ConsoleBytes(limits)),
      stderr_(loop, std::move(sandbox.stderr_pipe), ConsoleBytes(limits)),
      check_(loop),
      done_(std::move(done)) {
  FeedRest();
  result_.pipe.WhenReadable([this] { ReadResult(); });
  stdout_.pipe.WhenReadable([this] { Drain(stdout_); });
  stderr_.pipe.WhenReadable([this] { Drain(stderr_); });
  ScheduleCheck();
}

std::size_t SandboxRun::Feed(int pipe, std::string_view payload, std::size_t sent) {
  // An empty pipe takes at least a page, so the size is never split.
  JobSize size = payload.size();
  if (sent == 0) {
    ::fcntl(pipe, F_SETFL, O_NONBLOCK);
  } else {
    payload.remove_prefix(sent - sizeof size);
  }
  const std::array parts{
      iovec{.iov_base = &size, .iov_len = sent == 0 ? sizeof size : 0},
      iovec{.iov_base = const_cast<char*>(payload.data()), .iov_len = payload.size()}};
  return sent + std::max<ssize_t>(0, ::writev(pipe, parts.data(), parts.size()));
}

void SandboxRun::FeedRest() {
  if (sent_ == sizeof(JobSize) + job_.payload.size()) return;
  job_pipe_.WhenWritable([this] {
    errno = 0;
    sent_ = Feed(job_pipe_.fd(), job_.payload, sent_);
    if (errno != EPIPE) FeedRest();  // If the reader is gone, the result pipe will say why.
  });
}

void SandboxRun::Drain(Stream& console) {
  if (console.Read() != 0) console.pipe.WhenReadable([this, &console] { Drain(console); });
}

void SandboxRun::ReadResult() {
  const ssize_t size = result_.Read();
  if (result_.full()) {
    Finish(Exceeded::kResultSize);
  } else if (const std::optional<ExitTrailer> trailer = TakeTrailer(result_.head)) {
    const std::uint64_t peak = static_cast<std::uint64_t>(trailer->peak_memory_kib) << 10U;
    Finish(EndingOf(trailer->wait_status), peak);
  } else if (size == 0) {
    Finish(Signaled{SIGKILL});
  } else {
    result_.pipe.WhenReadable([this] { ReadResult(); });
  }
}

void SandboxRun::ScheduleCheck() {
  const Seconds left = job_.timeout - (Clock::now() - start_);
  check_.Start(std::min(kCheckInterval, left), [this] { CheckLimits(); });
}

void SandboxRun::CheckLimits() {
  const CgroupMeter::Reading used = slot_->meter.Read() - baseline_;
  if (used.memory_kills > 0) {
    Finish(Exceeded::kMemory);
  } else if (Clock::now() - start_ >= job_.timeout) {
    Finish(Exceeded::kWallTime);
  } else if (used.cpu >= limits_.cpu_time) {
    Finish(Exceeded::kCpuTime);
  } else {
    ScheduleCheck();
  }
}

bool SandboxRun::JobWasNeverRead() const {
  int unread = 0;
  return ::ioctl(job_pipe_.fd(), FIONREAD, &unread) == 0 && std::cmp_equal(unread, sent_);
}

void SandboxRun::Finish(Ending ending, std::uint64_t peak_memory_bytes) {
  Done done = std::move(done_);
  if (!std::holds_alternative<Exceeded>(ending) && result_.head.empty() && JobWasNeverRead()) {
    done(std::nullopt);
    return;
  }
  const Milliseconds wall = Clock::now() - start_;
  for (Stream* console : {&stdout_, &stderr_}) {
    while (!console->full() && console->Read() > 0) {
    }
  }
  const CgroupMeter::Reading used = slot_->meter.Read() - baseline_;
  if (used.memory_kills > 0) {
    ending = used.memory_limit_hits > 0 ? Exceeded::kMemory : Exceeded::kTotalMemory;
    if (used.memory_limit_hits > 0) peak_memory_bytes = limits_.memory.bytes();
  }
  if (peak_memory_bytes == 0) peak_memory_bytes = slot_->meter.CurrentMemory(slot_->cgroups);
  done(Execution{.ending = ending,
                 .was_refused_a_process = used.refused_processes > 0,
                 .result = std::move(result_.head),
                 .stdout_head = std::move(stdout_.head),
                 .stderr_head = std::move(stderr_.head),
                 .usage = {.wall = wall, .cpu = used.cpu, .peak_memory_bytes = peak_memory_bytes}});
}

}  // namespace sandlot
