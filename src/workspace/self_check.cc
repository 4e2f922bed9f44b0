#include "workspace/self_check.h"

#include "base/await.h"

namespace sandlot {

Result<> CheckWorkspaces(const WorkspaceContext& context) {
  WorkspaceRecord record{.id = "self_check",
                         .operation = FindTransition("start"),
                         .disk{.backend = context.options.backend}};
  WorkspaceBackend* backend = TRY(context.Backend(record.disk.backend));
  record.image = TRY(
      Await<std::string>(context.loop, [&](auto done) { return backend->FindImage("", done); }));
  Steps::Orders orders{
      .provisions{.settings = TRY(ResolveSettings(context.options, Json(), Json()))}};
  // A provider may count its image's own needs.
  if (!backend->capabilities().is_hosted)
    orders.provisions.settings.limits.disk = kLeastWorkspaceDisk;
  Steps steps(context, record, {.on_agent_lost = [](const std::string&) {}});
  const auto take = [&](std::initializer_list<Step> plan) -> Result<> {
    for (const Step step : plan) {
      TRY(Await<void>(context.loop, [&](auto done) {
        steps.Take(step, orders, done);
        return std::unique_ptr<Operation>();
      }));
    }
    return {};
  };
  Result<> outcome = take({Step::kMakeDisk, Step::kBoot, Step::kPrepare});
  const Result<> removed = take({Step::kHalt, Step::kRemoveDisk});
  return outcome ? removed : outcome;
}

}  // namespace sandlot
