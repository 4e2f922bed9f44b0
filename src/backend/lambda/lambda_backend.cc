#include "backend/lambda/lambda_backend.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "backend/lambda/deployments.h"
#include "backend/lambda/lambda_event.h"
#include "base/log.h"
#include "base/message_socket.h"
#include "base/process.h"

namespace sandlot {
namespace {

constexpr Seconds kColdStartTime{30};
constexpr std::size_t kChoreThreads = 4;

// Lets a thread see that the owner of this is gone.
class Lifeline {
 public:
  const std::shared_ptr<UniqueFd>& far() const { return far_; }

 private:
  SocketPair ends_ = MakeSockets(SOCK_STREAM);
  std::shared_ptr<UniqueFd> far_ = std::make_shared<UniqueFd>(std::move(ends_.theirs));
};

// Refusals that come before the code has started, and pass once the function is set up.
bool IsNotReady(const AwsReply& reply) {
  constexpr std::array kTypes{"ResourceNotReadyException", "ENINotReadyException",
                              "EC2ThrottledException", "CodeArtifactUserPendingException"};
  return reply.status == 404 || reply.status == 409 || std::ranges::count(kTypes, reply.type) > 0;
}

// All of a run that its thread has.
struct Errand {
  Result<LambdaAnswer> Perform(const LambdaPlan& plan, Deployments& deployments) {
    const AwsCaller caller =
        TRY(deployments.CallerFor(job.project, job.is_on_own_cloud, watched->get()));
    const bool is_enforced =
        job.has_network && plan.is_public_enough && caller.cloud.subnets.empty();
    if (!is_enforced && !plan.options.accept_open_network && !job.project.empty())
      return Fail(std::string(kWhyLambdaRefusesRuns), ErrorKind::kUnsupported);
    const MiB own_memory = caller.cloud.memory;
    event.pop_back();  // Its closing brace.
    event += fmt::format(R"(,"memory_bytes":{}}})",
                         (own_memory != MiB() ? own_memory : limits.memory).bytes());
    AwsCall call{.body = std::move(event), .timeout = job.timeout + kColdStartTime};

    Backoff starting(caller.watched, plan.options.start_time);
    std::optional<Backoff> retrying;
    for (bool is_doubted = false;;) {
      const auto function = TRY(deployments.Ensure(caller, job, limits, is_doubted));
      if (IsHungUp(caller.watched)) return Unavailable("the run was stopped");
      call.path = function->Path() + "/invocations";
      const Clock::time_point start = invoked_at = Clock::now();
      AwsReply reply = deployments.client().SendOnce(caller, call);
      if (reply.is_success()) {
        return LambdaAnswer{std::move(reply), Clock::now() - start, function->memory,
                            own_memory != MiB()};
      }
      is_doubted = IsNotReady(reply);
      if (!is_doubted && (reply.was_sent || reply.status >= 500)) return MayHaveRun(caller, reply);
      invoked_at = Clock::time_point();
      if (!retrying) retrying.emplace(caller.watched, plan.options.retry_time);
      const bool may_pass = reply.status == 0 || reply.is_throttled();
      if (is_doubted ? !starting.Wait() : !may_pass || !retrying->Wait(reply.retry_after))
        return std::unexpected(caller.ErrorOf("invoke the function", reply));
    }
  }

  static std::unexpected<Error> MayHaveRun(const AwsCaller& caller, const AwsReply& reply) {
    Error error = caller.ErrorOf("get the run's result from Lambda", reply);
    error.message += "; its code may have run, so it is not tried again";
    error.is_after_effects = true;
    return std::unexpected(std::move(error));
  }

  Job job;
  RunLimits limits;
  std::shared_ptr<UniqueFd> watched;
  std::string event;
  std::atomic<Clock::time_point> invoked_at;
};

}  // namespace

class LambdaBackend::Run final : public RunningJob {
 public:
  Run(LambdaBackend& backend, Job job, Done done) : done_(std::move(done)) {
    errand_->limits = job.limits.value_or(backend.plan_.limits);
    errand_->watched = lifeline_.far();
    Result<std::string> event = *errand_->watched
                                    ? EventFor(job, errand_->limits)
                                    : Unavailable("the daemon has no descriptor left for the run");
    if (!event) {
      step_ =
          Soon(backend.loop_, [this, error = event.error()] { Finish(std::unexpected(error)); });
      return;
    }
    errand_->event = *std::move(event);
    errand_->job = std::move(job);
    step_ = backend.workers_.Run(
        [&backend, errand = errand_] {
          return errand->Perform(backend.plan_, *backend.deployments_);
        },
        std::bind_front(&Run::Finish, this));
  }

  Usage UsageSoFar() const override {
    const Clock::time_point start = errand_->invoked_at;
    return start == Clock::time_point() ? Usage() : Usage{.wall = Clock::now() - start};
  }

 private:
  void Finish(const Result<LambdaAnswer>& answer) {
    Done done = std::move(done_);
    done(answer ? ReadAnswer(*answer, errand_->job, errand_->limits)
                : std::unexpected(answer.error()));
  }

  Done done_;
  Lifeline lifeline_;
  std::shared_ptr<Errand> errand_ = std::make_shared<Errand>();
  std::unique_ptr<Operation> step_;
};

// Its end waits for all that uses the storage.
class LambdaBackend::Sweeper final : public Operation {
 public:
  explicit Sweeper(LambdaBackend& backend) : backend_(backend), next_(backend.loop_) { Schedule(); }
  ~Sweeper() override {
    sweep_.reset();
    lifeline_.reset();
    backend_.workers_.Drain();
    backend_.chores_.Drain();
  }

 private:
  void Schedule() {
    const auto on_swept = [this](const Result<>& swept) {
      if (!swept) Log(LogLevel::kWarning, "functions_left").With("cause", swept.error().message);
      Schedule();
    };
    next_.Start(std::min(backend_.plan_.options.idle_time / 4, Seconds(600)), [this, on_swept] {
      sweep_ = backend_.chores_.Run(
          [&deployments = *backend_.deployments_, watched = lifeline_->far()] {
            return deployments.RemoveUnused(watched->get());
          },
          on_swept);
    });
  }

  LambdaBackend& backend_;
  std::unique_ptr<Lifeline> lifeline_ = std::make_unique<Lifeline>();
  Timer next_;
  std::unique_ptr<Operation> sweep_;
};

LambdaBackend::LambdaBackend(EventLoop& loop, LambdaPlan plan, std::uint64_t most_runs)
    : loop_(loop),
      plan_(std::move(plan)),
      deployments_(std::make_unique<Deployments>(plan_)),
      // A run that was stopped keeps its thread for up to a second.
      workers_(loop, 2 * most_runs),
      chores_(loop, kChoreThreads) {}

LambdaBackend::~LambdaBackend() = default;

std::unique_ptr<Operation> LambdaBackend::KeepRecordsIn(Storage& storage) {
  deployments_->UseStorage(storage);
  return std::make_unique<Sweeper>(*this);
}

std::unique_ptr<RunningJob> LambdaBackend::Start(Job job, Done done) {
  return std::make_unique<Run>(*this, std::move(job), std::move(done));
}

void LambdaBackend::Vacate(const std::string& project) {
  if (const Result<> removed = deployments_->RemoveAllOf(project);
      !removed && !Is(removed, ErrorKind::kInvalidRequest)) {
    Log line(LogLevel::kWarning, "functions_left");
    line.With("project", project).With("cause", removed.error().message);
  }
}

}  // namespace sandlot
