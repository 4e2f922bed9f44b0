#include "backend/container/container_run.h"

#include <fmt/core.h>

#include <csignal>

#include "backend/runtimes.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr Seconds kStartGrace{10};   // For the engine to name the cause itself.
constexpr Seconds kKillPatience{2};  // For the last of its output.
constexpr Seconds kPingPatience{10};

std::unexpected<Error> NoContainer(std::string_view cause) {
  return Unavailable("cannot have a container for the run: " + ToUtf8(cause));
}

}  // namespace

ContainerRun::ContainerRun(EventLoop& loop, const ContainerLauncher& launcher, Language language,
                           const RunLimits& limits)
    : loop_(loop), limits_(limits), deadline_(loop) {
  Result<ContainerLauncher::Container> container = launcher.Start(limits.memory);
  if (!container) {
    loss_ = container.error();
    return;
  }
  epitaph_ = std::move(container->epitaph);
  channel_ =
      std::make_unique<Channel>(loop, std::move(container->channel), [this] { OnChannelClosed(); });
  const Seconds patience = launcher.patience() + kStartGrace;
  deadline_.Start(patience, [this, patience] {
    Finish(NoContainer(fmt::format("it has not started in {:g} s", patience.count())));
  });
  OpenStreams(language);
}

void ContainerRun::OpenStreams(Language language) {
  const auto on_result = std::bind_front(&ContainerRun::OnStreamEnded, this);
  for (const ConsoleStream which : {ConsoleStream::kStdout, ConsoleStream::kStderr}) {
    Stream& stream = consoles_.at(std::to_underlying(which));
    stream.Listen({.on_part =
                       [this, which](Part, std::string_view bytes) {
                         if (reader_) return job_->listener->OnConsole(which, bytes);
                         loss_.message = (loss_.message + std::string(bytes)).substr(0, 1000);
                       },
                   .on_result = on_result});
    channel_->Open(stream,
                   Json::FromTrustedText(which == ConsoleStream::kStdout ? R"({"call":"stdout"})"
                                                                         : R"({"call":"stderr"})"));
  }
  const Program program =
      ProgramFor(Runtimes()[FindRuntime(language, Runtime::Role::kCold)], limits_);
  JsonWriter call;
  call.BeginObject().Member("call", "run").Key("arguments").Array(program.arguments);
  call.Key("environment").Array(program.environment).EndObject();
  run_.Listen({.on_part = [this](Part, std::string_view bytes) { OnResultBytes(bytes); },
               .on_note = std::bind_front(&ContainerRun::OnNote, this),
               .on_result = on_result,
               .on_room = [this] { Feed(); }});
  channel_->Open(run_, call.TakeJson());
}

void ContainerRun::Begin(const Job& job, RunBackend::Done done) {
  job_ = &job;
  done_ = std::move(done);
  if (job_->limits) limits_ = *job_->limits;
  if (is_lost()) return deadline_.Start({}, [this] { Finish(std::unexpected(loss_)); });
  if (is_up_) StartJobIfAlive();
}

// The news of a spare's death can take an engine a while, and a job once sent cannot be repeated.
void ContainerRun::StartJobIfAlive() {
  ping_.Listen({.on_result = [this](const Result<Json>& answer) {
    if (answer) StartJob();
  }});
  channel_->Open(ping_, Json::FromTrustedText(R"({"call":"ping"})"));
  deadline_.Start(kPingPatience, [this] { Lose("it does not answer"); });
}

void ContainerRun::OnNote(const Json& note) {
  if (!std::exchange(is_up_, true)) {
    is_metered_ = note["is_metered"].text() == "true";
    return done_ ? StartJob() : deadline_.Cancel();
  }
  usage_ = note;
  if (Counted("memory_kills") > 0) return Stop(Exceeded::kMemory);
  if (UsageSoFar().cpu >= limits_.cpu_time) Stop(Exceeded::kCpuTime);
}

void ContainerRun::StartJob() {
  start_ = Clock::now();
  writer_ = std::make_unique<JobWriter>(*job_, limits_);
  reader_ = std::make_unique<ResultReader>(limits_, *job_->listener);
  if (job_->has_network) {
    proxy_ = std::make_unique<ProxyLink>(
        loop_, *channel_, std::bind_front(&JobListener::OnProxyConnection, job_->listener));
  }
  deadline_.Start(job_->timeout, [this] { Stop(Exceeded::kWallTime); });
  Feed();
}

void ContainerRun::Feed() {
  while (writer_ && run_.has_room()) {
    const Result<std::string_view> piece = writer_->Peek();
    if (!piece) return Finish(std::unexpected(piece.error()));
    if (piece->empty()) return writer_.reset();
    run_.Send(Part::kData, *piece);
    writer_->Advance(piece->size());
  }
}

void ContainerRun::OnResultBytes(std::string_view bytes) {
  if (!reader_ || ending_) return;
  if (const Result<> read = reader_->Feed(bytes); !read)
    return Finish(std::unexpected(read.error()));
  if (const std::optional<Ending> ending = reader_->ending()) Stop(*ending);
}

void ContainerRun::Stop(Ending ending) {
  if (ending_ || !reader_) return;
  ending_ = ending;
  writer_.reset();
  run_.Note(Json::FromTrustedText("{}"));
  deadline_.Start(kKillPatience, [this] { Conclude(); });
}

void ContainerRun::OnStreamEnded(const Result<Json>& result) {
  if (!result) return Lose(result.error().message);
  if (!(*result)["wait_status"].is(Json::Kind::kNull)) usage_ = *result;
  if (--open_streams_ > 0) return;
  reader_ ? Conclude() : Lose("its interpreter has ended: " + loss_.message);
}

void ContainerRun::OnChannelClosed() {
  Epitaph epitaph = Epitaph::Of(Epitaph::Cause::kEnded, "its agent broke the protocol");
  AttachedFds unused;
  ReceiveMessage(epitaph_.get(), epitaph, unused, MSG_DONTWAIT);
  if (!reader_) return Lose(epitaph.message.view());
  if (epitaph.cause == Epitaph::Cause::kEngineFailed) {
    return Finish(std::unexpected(
        Error{.message = fmt::format("the run's container was lost, and its code may have run: {}",
                                     ToUtf8(epitaph.message.view())),
              .kind = ErrorKind::kUnavailable,
              .is_after_effects = true}));
  }
  if (!ending_)
    ending_ = epitaph.cause == Epitaph::Cause::kOutOfMemory ? Ending(Exceeded::kMemory)
                                                            : Signaled{SIGKILL};
  Conclude();
}

std::uint64_t ContainerRun::Counted(std::string_view name) const {
  return ParseNumber<std::uint64_t>(usage_[name].text()).value_or(0);
}

Usage ContainerRun::UsageSoFar() const {
  if (!reader_) return {};
  return {.wall = Clock::now() - start_,
          .cpu = Milliseconds(ParseNumber<double>(usage_["cpu_ms"].text()).value_or(0)),
          .peak_memory_bytes = Counted("memory_bytes")};
}

void ContainerRun::Conclude() {
  // Whatever its status says, it has not finished if a file of its own is cut short.
  const int status =
      reader_->is_within_entry() ? SIGKILL : static_cast<int>(Counted("wait_status"));
  Execution execution{.ending = ending_.value_or(EndingOf(status)),
                      .was_refused_a_process = Counted("refused_processes") > 0,
                      .result = std::move(reader_->json()),
                      .usage = UsageSoFar()};
  if (Counted("memory_kills") > 0) {
    execution.ending = Exceeded::kMemory;
    execution.usage.peak_memory_bytes = limits_.memory.bytes();
  }
  Finish(std::move(execution));
}

void ContainerRun::Lose(std::string_view cause) {
  has_died_unused_ = !reader_;
  Finish(NoContainer(cause));
}

void ContainerRun::Finish(Result<Execution> execution) {
  deadline_.Cancel();
  proxy_.reset();
  channel_.reset();
  if (done_) return std::exchange(done_, nullptr)(std::move(execution));
  if (!execution) loss_ = execution.error();
}

}  // namespace sandlot
