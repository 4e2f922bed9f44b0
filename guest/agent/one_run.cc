#include "agent/one_run.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "agent/contained.h"
#include "agent/proxy_port.h"
#include "base/files.h"
#include "base/json_writer.h"
#include "base/process.h"
#include "channel/bridge.h"
#include "channel/channel.h"
#include "channel/container.h"
#include "channel/job.h"
#include "channel/spawn.h"
#include "jail/cgroup_meter.h"

namespace sandlot::agent {
namespace {

constexpr Seconds kUsageInterval{0.25};

// The engine's own filter stays too, but ours makes a run behave as it does natively.
Result<> ExecWorker(const Json& request, std::vector<int> descriptors) {
  for (const char* name : {"work", "home", "tmp", "code"})
    TRY(CreateDirectories(std::string("/sandbox/") + name));
  if (::chdir(kWorkDirectory) != 0) return SystemError("enter", kWorkDirectory);
  ::setpgid(0, 0);
  const rlimit files{kRunOpenFiles, kRunOpenFiles};
  ::setrlimit(RLIMIT_NOFILE, &files);
  // So that it goes first when memory is short. Only a dumpable process may say so.
  ::prctl(PR_SET_DUMPABLE, 1);
  std::ignore = WriteFile("/proc/self/oom_score_adj", "1000");
  TRY(ApplyFilterFile(kServerFilterPath));
  TRY(ApplyFilterFile(kRunFilterPath));
  ResetSignalHandlers();
  sigset_t none{};
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  TRY(RenumberDescriptors(std::move(descriptors)));
  const std::vector<std::string> arguments = TextsOf(request["arguments"]);
  ::execve(arguments.at(0).c_str(), ExecArray(arguments).data(),
           ExecArray(TextsOf(request["environment"])).data());
  return SystemError("start", arguments[0]);
}

class Worker final : public Operation {
 public:
  Worker(EventLoop& loop, Stream& stream, pid_t pid, UniqueFd deaths, UniqueFd result, UniqueFd job)
      : stream_(stream),
        pid_(pid),
        deaths_(loop, std::move(deaths)),
        next_note_(loop),
        bridge_(loop, stream, std::move(result), std::move(job),
                {.on_note = [](const Json&) { ::kill(-1, SIGKILL); },
                 .on_data = [this] { OnJob(); },
                 .on_source_end = [this] { CountEnding(); }}) {
    stream.Note(
        JsonWriter().BeginObject().Member("is_metered", meter_.has_value()).EndObject().TakeJson());
    Reap();
  }

 private:
  void OnJob() {
    if (std::exchange(has_job_, true)) return;
    if (meter_) baseline_ = meter_->Read();
    NoteUsageLater();
  }

  void NoteUsageLater() {
    next_note_.Start(kUsageInterval, [this] {
      stream_.Note(BeginUsage().EndObject().TakeJson());
      NoteUsageLater();
    });
  }

  JsonWriter BeginUsage() {
    CgroupMeter::Reading used{.cpu = cpu_of_worker_};
    if (meter_) used = meter_->Read() - baseline_;
    // Once it has ended, the worker's peak; until then, the most that has been seen.
    if (meter_ && !wait_status_) memory_bytes_ = std::max(memory_bytes_, meter_->CurrentMemory());
    JsonWriter json;
    json.BeginObject()
        .Member("cpu_ms", Milliseconds(used.cpu).count())
        .Member("memory_bytes", memory_bytes_);
    json.Member("memory_kills", used.memory_kills)
        .Member("refused_processes", used.refused_processes);
    return json;
  }

  void Reap() {
    signalfd_siginfo unused{};
    std::ignore = ::read(deaths_.fd(), &unused, sizeof unused);
    int status = 0;
    rusage usage{};
    for (pid_t ended = 0; (ended = ::wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;) {
      if (ended != pid_) continue;
      ::kill(-1, SIGKILL);
      wait_status_ = status;
      memory_bytes_ = static_cast<std::uint64_t>(usage.ru_maxrss) << 10U;
      for (const timeval& time : {usage.ru_utime, usage.ru_stime})
        cpu_of_worker_ +=
            std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
      return CountEnding();
    }
    deaths_.WhenReadable([this] { Reap(); });
  }

  // The worker and its result pipe must both have ended.
  void CountEnding() {
    if (++endings_ < 2) return;
    next_note_.Cancel();
    stream_.Finish(
        BeginUsage().Member("wait_status", wait_status_.value_or(0)).EndObject().TakeJson());
  }

  Stream& stream_;
  pid_t pid_;
  Result<CgroupMeter> meter_ = CgroupMeter::Open(OwnCgroups());
  CgroupMeter::Reading baseline_;
  Seconds cpu_of_worker_{};
  std::uint64_t memory_bytes_ = 0;
  std::optional<int> wait_status_;
  bool has_job_ = false;
  int endings_ = 0;
  Watch deaths_;
  Timer next_note_;
  Bridge bridge_;
};

class OneRun {
 public:
  Call Serve(const Json& request, Stream& stream) {
    const std::string call = request["call"].String();
    if (call == "accept") return proxy_port_.Accept(request, stream);
    if (call == "ping") {
      stream.Finish(EmptyObject());
      return nullptr;
    }
    if (call == "run") return StartWorker(request, stream);
    Pipe pipe = TRY(MakePipe());
    (call == "stdout" ? stdout_ : stderr_) = std::move(pipe.write);
    return std::make_unique<Bridge>(
        loop, stream, std::move(pipe.read), UniqueFd(),
        Bridge::Listener{.on_source_end = [&stream] { stream.Finish(EmptyObject()); }});
  }

  EventLoop loop;

 private:
  Call StartWorker(const Json& request, Stream& stream) {
    sigset_t child_signal{};
    ::sigaddset(&child_signal, SIGCHLD);
    ::sigprocmask(SIG_BLOCK, &child_signal, nullptr);
    UniqueFd deaths(::signalfd(-1, &child_signal, SFD_CLOEXEC));
    const UniqueFd null = TRY(Open("/dev/null", O_RDWR));
    Pipe job = TRY(MakePipe());
    Pipe result = TRY(MakePipe());
    const pid_t pid = deaths ? ::fork() : -1;
    if (pid < 0) return SystemError("start the worker");
    if (pid == 0) {
      static_assert(kJobFd == 3 && kResultFd == 4);
      ::dup2(stderr_.get(), STDERR_FILENO);
      const Result<> failed = ExecWorker(
          request, {null.get(), stdout_.get(), stderr_.get(), job.read.get(), result.write.get()});
      std::ignore = WriteAll(STDERR_FILENO, failed.error().message + "\n", "");
      ::_exit(1);
    }
    stdout_ = {};
    stderr_ = {};
    return std::make_unique<Worker>(loop, stream, pid, std::move(deaths), std::move(result.read),
                                    std::move(job.write));
  }

  UniqueFd stdout_;
  UniqueFd stderr_;
  ProxyPort proxy_port_{loop};
};

}  // namespace

void ServeOneRun() {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  OneRun run;
  const auto serve = [&](const Json& request, Stream& stream) {
    return Served(run.Serve(request, stream), stream);
  };
  Channel channel(run.loop, UniqueFd(STDIN_FILENO), [] { ::_exit(0); }, serve);
  channel.WriteTo(run.loop, UniqueFd(STDOUT_FILENO));
  run.loop.Run();
  ::_exit(1);
}

}  // namespace sandlot::agent
