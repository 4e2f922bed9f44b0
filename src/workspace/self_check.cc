#include "workspace/self_check.h"

#include "base/await.h"

namespace sandlot {
namespace {

constexpr const char* kId = "self_check";

Result<> BootAndPrepare(Dialer& dialer, WorkspaceBackend& backend,
                        const WorkspaceOptions& options) {
  EventLoop& loop = dialer.loop();
  WorkspaceSettings settings = TRY(ResolveSettings(options, Json(), Json()));
  settings.limits.disk = kLeastWorkspaceDisk;
  TRY(Await<void>(loop,
                  [&](auto done) { return backend.MakeDisk(kId, kLeastWorkspaceDisk, done); }));
  BootedWorkspace booted = TRY(Await<BootedWorkspace>(
      loop, [&](auto done) { return backend.Boot(kId, "", settings.limits, done); }));
  Computer computer(dialer, options, settings, std::move(booted),
                    [&computer] { computer.InterruptPreparing({"the agent ended at once"}); });
  TRY(Await<Json>(loop, [&](auto done) {
    computer.Prepare(settings, /*is_dedicated=*/false, done);
    return std::unique_ptr<Operation>();
  }));
  return {};
}

}  // namespace

Result<> CheckWorkspaces(Dialer& dialer, WorkspaceBackend& backend,
                         const WorkspaceOptions& options) {
  Result<> outcome = BootAndPrepare(dialer, backend, options);
  TRY(Await<void>(dialer.loop(), [&](auto done) { return backend.Halt(kId, done); }));
  TRY(Await<void>(dialer.loop(), [&](auto done) { return backend.RemoveDisk(kId, done); }));
  return outcome;
}

}  // namespace sandlot
