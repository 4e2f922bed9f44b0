// One container, from before it has a job until that has ended; see channel/container.h.
#pragma once

#include <array>
#include <optional>

#include "backend/container/container_launcher.h"
#include "backend/job_writer.h"
#include "backend/result_reader.h"
#include "egress/proxy_link.h"

namespace sandlot {

class ContainerRun final : public RunningJob {
 public:
  // Starts the container, and the interpreter in it.
  ContainerRun(EventLoop& loop, const ContainerLauncher& launcher, Language language,
               const RunLimits& limits);

  // The job must outlive this. Its time starts when the container is up.
  void Begin(const Job& job, RunBackend::Done done);

  bool is_up() const { return is_up_; }
  bool is_lost() const { return !channel_; }
  bool has_died_unused() const { return has_died_unused_; }
  bool is_metered() const { return is_metered_; }

  Usage UsageSoFar() const override;

 private:
  void OpenStreams(Language language);
  void OnNote(const Json& note);
  void StartJobIfAlive();
  void StartJob();
  void Feed();
  void OnResultBytes(std::string_view bytes);
  void OnStreamEnded(const Result<Json>& result);
  void OnChannelClosed();
  void Stop(Ending ending);
  void Conclude();
  void Lose(std::string_view cause);
  void Finish(Result<Execution> execution);
  std::uint64_t Counted(std::string_view name) const;

  EventLoop& loop_;
  RunLimits limits_;
  UniqueFd epitaph_;
  std::unique_ptr<Channel> channel_;
  std::array<Stream, 2> consoles_;
  Stream run_;
  Stream ping_;
  std::size_t open_streams_ = 3;
  std::unique_ptr<ProxyLink> proxy_;
  bool is_up_ = false;
  bool has_died_unused_ = false;
  bool is_metered_ = false;
  Error loss_;  // Of one that had no job yet.
  const Job* job_ = nullptr;
  RunBackend::Done done_;
  std::unique_ptr<JobWriter> writer_;
  std::unique_ptr<ResultReader> reader_;
  Clock::time_point start_;
  std::optional<Ending> ending_;
  Json usage_;
  Timer deadline_;
};

}  // namespace sandlot
