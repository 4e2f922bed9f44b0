#include "api/ide/sandbox.h"

#include <fmt/core.h>

#include "base/holder.h"
#include "base/text.h"
#include "workspace/calls.h"

namespace sandlot::ide {
namespace {

constexpr long kMostSockets = 32;
constexpr MiB kUsualFileLimit{10};

}  // namespace

Result<std::shared_ptr<Sandbox>> Sandbox::Join(ProxyContext& context,
                                               const std::string& workspace) {
  const Json environment = TRY(context.Find(workspace)).settings["environment"];
  std::erase_if(context.sandboxes, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Sandbox>& known = context.sandboxes[workspace];
  if (known.use_count() >= kMostSockets) {
    return Fail(fmt::format("the sandbox has {} editors and terminals open, the most that it may",
                            kMostSockets),
                ErrorKind::kBusy);
  }
  auto sandbox = known.expired() ? std::make_shared<Sandbox>(context, workspace) : known.lock();
  known = sandbox;
  const std::uint64_t limit =
      ParseNumber<std::uint64_t>(environment["FASTGPT_IDE_MAX_FILE_BYTES"].String()).value_or(0);
  sandbox->largest_file_ = limit > 0 ? limit : kUsualFileLimit.bytes();
  sandbox->directory_ = environment["FASTGPT_WORKDIR"].String();
  return sandbox;
}

Result<std::unique_ptr<Stream>> Sandbox::Call(std::string_view name, JsonWriter& members) const {
  const WorkspaceOptions& options = context_.workspaces.context().options;
  return context_.Call(workspace_, TRY(MakeCall(options, name, members.EndObject().TakeJson())));
}

std::unique_ptr<Operation> Sandbox::TakeTurnToSave() {
  return turn_to_save_.expired() ? Hold(true, turn_to_save_) : nullptr;
}

}  // namespace sandlot::ide
