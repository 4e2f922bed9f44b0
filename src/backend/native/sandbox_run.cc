#include "backend/native/sandbox_run.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <csignal>

namespace sandlot {
namespace {

// How late a spent CPU allowance, or a memory kill that spared the main process, is noticed.
constexpr Seconds kCheckInterval{0.25};

using Buffer = std::array<char, 65536>;

// A pipe holds 1 MiB at most, and a process that is still alive must not keep us reading.
constexpr int kLastReads = 16;

int NonBlocking(const UniqueFd& pipe) {
  ::fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
  return pipe.get();
}

}  // namespace

// The job goes out before anything else is set up, so that the guest works meanwhile.
SandboxRun::SandboxRun(EventLoop& loop, Sandbox sandbox, const Job& job, const RunLimits& limits,
                       Done done)
    : job_(job),
      limits_(limits),
      writer_(job, limits),
      fed_(Feed(NonBlocking(sandbox.job))),
      reader_(limits, *job.listener),
      slot_(std::move(sandbox.slot)),
      baseline_(sandbox.baseline),
      job_pipe_(loop, std::move(sandbox.job)),
      result_(loop, std::move(sandbox.result)),
      stdout_(loop, std::move(sandbox.stdout_pipe)),
      stderr_(loop, std::move(sandbox.stderr_pipe)),
      check_(loop),
      done_(std::move(done)) {
  if (!fed_) {
    check_.Start({}, [this] { Abort(fed_.error()); });
    return;
  }
  FeedRest();
  result_.WhenReadable([this] { ReadResult(); });
  stdout_.WhenReadable([this] { Drain(ConsoleStream::kStdout); });
  stderr_.WhenReadable([this] { Drain(ConsoleStream::kStderr); });
  ScheduleCheck();
}

Result<bool> SandboxRun::Feed(int pipe) {
  const std::string_view piece = TRY(writer_.Peek());
  const ssize_t size = ::write(pipe, piece.data(), piece.size());
  if (size < 0) return errno != EAGAIN;  // If the reader is gone, the result pipe will say why.
  writer_.Advance(size);
  return TRY(writer_.Peek()).empty();
}

void SandboxRun::FeedRest() {
  if (*fed_) return;
  job_pipe_.WhenWritable([this] {
    fed_ = Feed(job_pipe_.fd());
    if (!fed_) return Abort(fed_.error());
    FeedRest();
  });
}

ssize_t SandboxRun::ReadConsole(ConsoleStream stream) {
  Buffer buffer;
  const ssize_t size = ::read(PipeOf(stream).fd(), buffer.data(), buffer.size());
  if (size > 0) job_.listener->OnConsole(stream, std::string_view(buffer.data(), size));
  return size;
}

void SandboxRun::Drain(ConsoleStream stream) {
  if (ReadConsole(stream) != 0) PipeOf(stream).WhenReadable([this, stream] { Drain(stream); });
}

void SandboxRun::ReadResult() {
  Buffer buffer;
  const ssize_t size = ::read(result_.fd(), buffer.data(), buffer.size());
  const Result<> read = reader_.Feed(std::string_view(buffer.data(), std::max<ssize_t>(size, 0)));
  if (!read) return Abort(read.error());
  if (reader_.ending() || size == 0) return Finish(reader_.ending().value_or(Signaled{SIGKILL}));
  result_.WhenReadable([this] { ReadResult(); });
}

void SandboxRun::ScheduleCheck() {
  const Seconds left = job_.timeout - (Clock::now() - start_);
  check_.Start(std::min(kCheckInterval, left), [this] { CheckLimits(); });
}

void SandboxRun::CheckLimits() {
  const CgroupMeter::Reading used = slot_->Read() - baseline_;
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
  return ::ioctl(job_pipe_.fd(), FIONREAD, &unread) == 0 && std::cmp_equal(unread, writer_.sent());
}

Usage SandboxRun::UsageSoFar() const {
  return {.wall = Clock::now() - start_,
          .cpu = (slot_->Read() - baseline_).cpu,
          .peak_memory_bytes = slot_->CurrentMemory()};
}

void SandboxRun::Finish(Ending ending) {
  Done done = std::move(done_);
  if (!std::holds_alternative<Exceeded>(ending) && reader_.json().empty() && JobWasNeverRead()) {
    done(std::nullopt);
    return;
  }
  const Milliseconds wall = Clock::now() - start_;
  for (const ConsoleStream stream : {ConsoleStream::kStdout, ConsoleStream::kStderr}) {
    for (int reads = 0; reads < kLastReads && ReadConsole(stream) > 0; ++reads) {
    }
  }
  std::uint64_t peak_memory_bytes = reader_.peak_memory_bytes();
  const CgroupMeter::Reading used = slot_->Read() - baseline_;
  if (used.memory_kills > 0) {
    ending = used.memory_limit_hits > 0 ? Exceeded::kMemory : Exceeded::kTotalMemory;
    if (used.memory_limit_hits > 0) peak_memory_bytes = limits_.memory.bytes();
  }
  if (slot_->ReadLedger().was_over_disk) ending = Exceeded::kDisk;
  if (peak_memory_bytes == 0) peak_memory_bytes = slot_->CurrentMemory();
  done(Execution{.ending = ending,
                 .was_refused_a_process = used.refused_processes > 0,
                 .result = std::move(reader_.json()),
                 .usage = {.wall = wall, .cpu = used.cpu, .peak_memory_bytes = peak_memory_bytes}});
}

}  // namespace sandlot
