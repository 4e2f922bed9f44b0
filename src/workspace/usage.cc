#include "workspace/usage.h"

#include "base/text.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

constexpr Seconds kPatienceForUsage{5};  // A workspace may be paused before it has answered.

// Asks the agent and the back end at once. What either cannot tell stays unknown.
class UsageQuery final : public Operation {
 public:
  UsageQuery(WorkspaceService& workspaces, const WorkspaceRecord& record,
             const WorkspaceLimits& limits, Done<WorkspaceUsage> done)
      : usage_{.limits = limits}, done_(std::move(done)), deadline_(workspaces.context().loop) {
    if (auto stream = workspaces.Peek(record, Json::FromTrustedText(R"({"call":"usage"})"))) {
      ++awaited_;
      asking_ = AwaitResult(*std::move(stream), std::bind_front(&UsageQuery::OnProcesses, this));
    }
    const Result<WorkspaceBackend*> backend = workspaces.context().Backend(record.disk.backend);
    if (backend && (*backend)->capabilities().is_local) {
      ++awaited_;
      measuring_ = (*backend)->Measure(record.DiskName(record.disk),
                                       std::bind_front(&UsageQuery::OnDisk, this));
    }
    deadline_.Start(awaited_ > 0 ? kPatienceForUsage : Seconds(), [this] { Finish(); });
  }

 private:
  void OnProcesses(const Result<Json>& answer) {
    const Json figures = answer.value_or(Json());
    usage_.memory_bytes = ParseNumber<std::uint64_t>(figures["memory_bytes"].text());
    usage_.cpu_ms = ParseNumber<std::uint64_t>(figures["cpu_ms"].text());
    if (--awaited_ == 0) Finish();
  }

  void OnDisk(const Result<DiskUse>& use) {
    if (use) usage_.disk_bytes = use->bytes;
    if (--awaited_ == 0) Finish();
  }

  void Finish() {
    if (done_) std::exchange(done_, nullptr)(usage_);
  }

  WorkspaceUsage usage_;
  Done<WorkspaceUsage> done_;
  int awaited_ = 0;
  Timer deadline_;
  std::unique_ptr<Operation> asking_;
  std::unique_ptr<Operation> measuring_;
};

}  // namespace

Result<WorkspaceLimits> LimitsOf(const WorkspaceContext& context, const WorkspaceRecord& record) {
  const Json of_app =
      TRY(context.reader.SettingsOfApp(record.identity.project, record.identity.app));
  return TRY(ResolveSettings(context.options, of_app, record.settings)).limits;
}

Result<std::unique_ptr<Operation>> MeasureWorkspace(WorkspaceService& workspaces,
                                                    const WorkspaceRecord& record,
                                                    Done<WorkspaceUsage> done) {
  const WorkspaceLimits limits = TRY(LimitsOf(workspaces.context(), record));
  return std::make_unique<UsageQuery>(workspaces, record, limits, std::move(done));
}

}  // namespace sandlot
