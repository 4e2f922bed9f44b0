#include "agent/command.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <termios.h>

#include <algorithm>
#include <csignal>

#include "agent/job.h"
#include "agent/process_tree.h"
#include "base/descriptors.h"
#include "base/message_socket.h"
#include "base/wall_time.h"
#include "channel/agent.h"

namespace sandlot::agent {
namespace {

// For output that is still on its way through a child, such as `tee`, when the command exits.
constexpr Milliseconds kGrace{100};
constexpr Seconds kTimeToTidy{3};
constexpr std::size_t kLargestPipe = 1 << 20;
constexpr int kTimedOut = 124;  // As timeout(1) has it.
constexpr int kSignalled = 128;

std::uint64_t ReadCounter(int file, std::string_view label) {
  std::string text(512, '\0');
  text.resize(std::max<ssize_t>(::pread(file, text.data(), text.size(), 0), 0));
  for (const std::string_view line : Split(text, '\n')) {
    if (line.starts_with(label))
      return ParseNumber<std::uint64_t>(line.substr(label.size())).value_or(0);
  }
  return 0;
}

bool IsDiskFull() {
  struct statvfs disk{};
  return ::statvfs(std::string(kVolumePath).c_str(), &disk) == 0 &&
         (disk.f_bavail * disk.f_frsize < MiB{1}.bytes() ||
          (disk.f_files > 0 && disk.f_favail == 0));
}

Output MakeOutput(const Agent& agent, const Json& request, std::string_view name) {
  const std::string path = fmt::format("{}/{}.{}", kLogDirectory, request["id"].String(), name);
  const bool has_log = !IsTrue(request["terminal"]) && request["tool"].is(Json::Kind::kNull) &&
                       NumberOf(request["output_bytes"]) > 0;
  return {path, NumberOf(request["output_bytes"]),
          has_log ? NumberOf(agent.limits["log_bytes"]) : 0};
}

}  // namespace

Command::Command(Agent& agent, Spawner& spawner, const Json& request)
    : agent_(agent),
      spawner_(spawner),
      id_(request["id"].String()),
      title_(Abbreviate(request["command"].String(), 200)),
      started_at_(FormatTime(Now())),
      held_shell_(IsTrue(request["background"]) ? "" : request["shell"].String()),
      out_{.part = Part::kData, .output = MakeOutput(agent, request, "stdout")},
      err_{.part = Part::kErrorData, .output = MakeOutput(agent, request, "stderr")},
      deadline_(agent.loop),
      next_kill_(agent.loop) {}

Command::Counters Command::ReadCounters() {
  return {ReadCounter(kMemoryEventsFd, "oom_kill "), ReadCounter(kProcessEventsFd, "max ")};
}

Result<std::array<UniqueFd, 3>> Command::OpenPipes(bool has_input) {
  Pipe in = has_input ? TRY(MakePipe()) : Pipe{.read = TRY(Open("/dev/null", O_RDONLY))};
  Pipe out = TRY(MakePipe());
  Pipe err = TRY(MakePipe());
  if (has_input) input_pipe_.emplace(agent_.loop, std::move(in.write));
  out_.pipe.emplace(agent_.loop, std::move(out.read));
  err_.pipe.emplace(agent_.loop, std::move(err.read));
  return std::array{std::move(in.read), std::move(out.write), std::move(err.write)};
}

Result<std::array<UniqueFd, 3>> Command::OpenTerminal(const Json& size) {
  UniqueFd master(::open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!master && errno == ENOSPC) return Fail("no terminal is free", ErrorKind::kBusy);
  if (!master || ::unlockpt(master.get()) != 0) return SystemError("open a terminal");
  termios modes{};
  ::tcgetattr(master.get(), &modes);
  modes.c_iflag |= IUTF8;
  ::tcsetattr(master.get(), TCSANOW, &modes);
  std::array<UniqueFd, 3> ends;
  for (UniqueFd& end : ends) {
    end = UniqueFd(::ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  }
  input_pipe_.emplace(agent_.loop, Duplicate(master));
  out_.pipe.emplace(agent_.loop, std::move(master));
  Resize(size);
  return ends;
}

Result<> Command::Start(const Json& request) {
  const Job job = PlanJob(agent_, request);
  const std::array<UniqueFd, 3> ends =
      TRY(job.has_terminal ? OpenTerminal(request) : OpenPipes(IsTrue(request["stdin"])));
  // Or it could not open /dev/stdout.
  for (const UniqueFd& end : ends) std::ignore = ::fchown(end.get(), job.user.uid, job.user.gid);
  const int errors = ends[IsTrue(request["merges_output"]) ? 1 : 2].get();
  Supervisor started = TRY(spawner_.Launch(job, {ends[0].get(), ends[1].get(), errors}));
  spawner_.Refill(Milliseconds(5));
  supervisor_pid_ = started.pid;
  supervisor_.emplace(agent_.loop, std::move(started.socket)).WhenReadable([this] {
    OnSupervisor();
  });
  if (const auto seconds = NumberOf<double>(request["timeout_seconds"]); seconds > 0) {
    const char* setting =
        request["call"].String() == "startup" ? "startup_timeout_seconds" : "timeout_seconds";
    deadline_.Start(Seconds(seconds), [this, seconds, setting] {
      Kill("timeout", fmt::format("the command ran for more than {:g} s ({})", seconds, setting));
    });
  }
  ReadOutput();
  return {};
}

std::unique_ptr<Operation> Command::Observe(Observer observer) {
  std::erase_if(observers_, std::mem_fn(&std::weak_ptr<Observer>::expired));
  return Hold(std::move(observer), observers_.emplace_back());
}

void Command::Tell(std::function<void()> Observer::* event) {
  for (const auto& weak : observers_) {
    if (const auto observer = weak.lock(); observer && (*observer).*event) ((*observer).*event)();
  }
}

std::size_t Command::Read(Source& source) {
  if (!source.pipe) return 0;
  std::array<char, 256 << 10> buffer;
  const ssize_t size = ::read(source.pipe->fd(), buffer.data(), buffer.size());
  if (size == 0 || (size < 0 && errno != EAGAIN)) source.pipe.reset();
  if (size <= 0) return 0;
  const std::string_view bytes(buffer.data(), size);
  source.output.Append(bytes);
  for (const auto& weak : observers_) {
    const auto observer = weak.lock();
    if (observer && observer->stream != nullptr && !has_finished_) {
      observer->stream->Send(source.part, bytes);
    }
  }
  return size;
}

void Command::ReadOutput() {
  const bool must_wait = !has_finished_ && std::ranges::any_of(observers_, [](const auto& weak) {
    const auto observer = weak.lock();
    return observer && observer->stream != nullptr && !observer->stream->has_room();
  });
  for (Source* source : {&out_, &err_}) {
    if (!source->pipe) continue;
    source->pipe->Cancel();
    if (must_wait) continue;
    source->pipe->WhenReadable([this, source] {
      Read(*source);
      ReadOutput();
      FinishIfDrained();
    });
  }
}

void Command::WriteInput(std::string_view bytes) {
  input_ += bytes;
  FlushInput();
}

void Command::EndInput() {
  input_has_ended_ = true;
  FlushInput();
}

void Command::FlushInput() {
  if (input_pipe_ && unwritten_input() > 0) {
    const ssize_t size = ::write(input_pipe_->fd(), &input_[input_written_], unwritten_input());
    input_written_ += std::max<ssize_t>(size, 0);
    if (size < 0 && errno != EAGAIN) input_pipe_.reset();
  }
  if (input_pipe_ && unwritten_input() > 0)
    return input_pipe_->WhenWritable([this] { FlushInput(); });
  std::string().swap(input_);
  input_written_ = 0;
  if (input_has_ended_) input_pipe_.reset();
  Tell(&Observer::on_input_taken);
}

void Command::Resize(const Json& size) const {
  const winsize window{.ws_row = NumberOf<std::uint16_t>(size["rows"]),
                       .ws_col = NumberOf<std::uint16_t>(size["columns"])};
  if (out_.pipe) ::ioctl(out_.pipe->fd(), TIOCSWINSZ, &window);
}

void Command::Signal(int signal) const {
  if (supervisor_) SignalDescendants(supervisor_pid_, signal);
}

void Command::Interrupt() {
  Signal(SIGTERM);
  if (supervisor_ && !next_kill_.pending())
    next_kill_.Start(kTimeToTidy, [this] { Kill("killed", "it was killed on request"); });
}

void Command::Kill(const std::string& kind, const std::string& message) {
  if (!supervisor_) return;
  if (!exit_code_ && error_kind_.empty())
    std::tie(error_kind_, error_message_) = std::tie(kind, message);
  KillDescendants(supervisor_pid_);
  ::kill(supervisor_pid_, SIGCONT);
  next_kill_.Start(Milliseconds(100), [this] { Kill("", ""); });
}

void Command::HangUp() {
  input_pipe_.reset();
  out_.pipe.reset();
  FinishIfDrained();
}

void Command::OnSupervisor() {
  int status = SIGKILL;  // If the supervisor itself was killed.
  AttachedFds unused;
  if (supervisor_ && ReceiveMessage(supervisor_->fd(), status, unused)) {
    supervisor_->WhenReadable([this] { OnSupervisor(); });
  } else {
    supervisor_.reset();
    next_kill_.Cancel();
  }
  if (has_finished_) return Tell(&Observer::on_over);
  if (!exit_code_) {
    exit_code_ = WIFSIGNALED(status) ? kSignalled + WTERMSIG(status) : WEXITSTATUS(status);
    was_signalled_ = WIFSIGNALED(status);
    duration_ = Clock::now() - start_;
    deadline_.Start(kGrace, [this] { Finish(); });
  }
  FinishIfDrained();
}

void Command::FinishIfDrained() {
  if (exit_code_ && !has_finished_ && !out_.pipe && !err_.pipe) Finish();
}

void Command::NameCause() {
  if (error_kind_ == "timeout") exit_code_ = kTimedOut;
  if (exit_code_ == 0 || !error_kind_.empty()) return;
  const Counters now = ReadCounters();
  const auto blame = [this](const char* kind, std::string_view what, const char* limit) {
    error_kind_ = kind;
    error_message_ = fmt::format("the workspace has used up its {} {} (limits.{})",
                                 agent_.limits[limit].text(), what, limit);
  };
  if (now.memory_kills > counters_.memory_kills) {
    blame("memory", "MiB of memory", "memory_mib");
    // The count of kills does not say whose limit it was.
    error_message_ += ", or all workspaces together theirs (workspaces.total_memory_mib)";
    return;
  }
  if (now.refused_processes > counters_.refused_processes) {
    return blame("process_limit", "processes", "processes");
  }
  if (IsDiskFull()) blame("disk", "MiB of disk", "disk_mib");
}

void Command::Finish() {
  deadline_.Cancel();
  // What it left in the pipes while an observer was slow.
  for (Source* source : {&out_, &err_}) {
    for (std::size_t taken = 0, size = 1; size > 0 && taken < kLargestPipe; taken += size) {
      size = Read(*source);
    }
  }
  has_finished_ = true;
  NameCause();
  input_pipe_.reset();
  FlushInput();
  // Processes that it left behind would block, or die of SIGPIPE, if nobody read on.
  ReadOutput();
  Tell(&Observer::on_finished);
  if (is_over()) Tell(&Observer::on_over);
  spawner_.Refill({});
}

JsonWriter& Command::WriteSummary(JsonWriter& json) const {
  json.Member("id", id_).Member("command", title_).Member("started_at", started_at_);
  json.Member("status", has_finished_ ? "exited" : "running").Key("exit_code");
  if (!has_finished_) return json.Value(Json());
  json.Value(exit_code_.value_or(0)).Member("wall_ms", duration_.count());
  if (was_signalled_) json.Member("signalled", true);
  if (error_kind_.empty()) return json;
  json.Key("error").BeginObject().Member("kind", error_kind_);
  return json.Member("message", error_message_).EndObject();
}

Json Command::Describe() const {
  JsonWriter json;
  WriteSummary(json.BeginObject());
  out_.output.WriteMembers(json, "stdout");
  err_.output.WriteMembers(json, "stderr");
  return json.Member("truncated", out_.output.is_cut() || err_.output.is_cut())
      .EndObject()
      .TakeJson();
}

}  // namespace sandlot::agent
