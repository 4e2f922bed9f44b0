#include "cli/services.h"

#include <algorithm>

#include "api/native/idempotency.h"
#include "base/log.h"
#include "jail/identity.h"

namespace sandlot {
namespace {

AdmissionLimits WithConcurrency(AdmissionLimits limits, std::uint64_t concurrency) {
  limits.concurrency = concurrency;
  return limits;
}

}  // namespace

Result<std::unique_ptr<Services>> Services::Open(Engine& engine, const Settings& settings,
                                                 UniqueFd lock, WorkspaceBackends workspaces) {
  EgressPolicy policy = TRY(EgressPolicy::From(settings.network));
  StorageOptions options = settings.storage;
  if (options.replicas.listen.empty())
    options.replicas.listen = settings.listen.substr(0, settings.listen.rfind(':')) + ":0";
  std::unique_ptr<Storage> storage = TRY(
      Storage::Open(engine.loop(), options, std::move(lock), DaemonUser(settings.first_host_id)));
  return std::make_unique<Services>(engine, settings, std::move(storage), std::move(policy),
                                    std::move(workspaces));
}

Services::Services(Engine& engine, const Settings& settings, std::unique_ptr<Storage> storage,
                   EgressPolicy policy, WorkspaceBackends workspaces)
    : storage_(std::move(storage)),
      dialer_(engine.loop(), std::move(policy)),
      lambda_records_(engine.use() == Engine::Use::kDaemon
                          ? engine.lambda().KeepRecordsIn(*storage_)
                          : nullptr),
      runs_(engine.loop(), *storage_,
            {.backend = engine.backend(),
             .own_clouds = &engine.lambda(),
             .limits = settings.limits,
             .modules = settings.modules,
             .files = &storage_->files(),
             .dialer = settings.network.enabled ? &dialer_ : nullptr},
            WithConcurrency(settings.admission, engine.capacity().runs), settings.history),
      workspaces_(engine.loop(), *storage_, dialer_, std::move(workspaces), settings.workspaces),
      next_sweep_(engine.loop()) {
  for (const Seconds expiry :
       {settings.storage.file_expiry, settings.storage.variable_expiry, settings.history.expiry}) {
    if (expiry > Seconds()) sweep_interval_ = std::clamp(expiry, Seconds(1), sweep_interval_);
  }
}

void Services::Sweep() {
  const auto sweep = [this]() -> Result<> {
    TRY(storage_->RemoveExpired());
    TRY(runs_.history().RemoveExpired());
    TRY(workspaces_.SweepArchives());
    return Idempotency::RemoveExpired(storage_->database());
  };
  sweep_ = storage_->workers().Run(sweep, [this](const Result<>& swept) {
    if (!swept) Log(LogLevel::kWarning, "sweep_failed").With("cause", swept.error().message);
    next_sweep_.Start(sweep_interval_, [this] { Sweep(); });
  });
}

}  // namespace sandlot
