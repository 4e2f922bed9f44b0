#include "backend/container/engine.h"

#include <fmt/core.h>

#include <algorithm>

namespace sandlot {

auto Ownership::OfRun() const -> Labels {
  return {{kKindLabel, "run"}, {kOwnerLabel, owner}, {kStoreLabel, store}};
}

auto Ownership::OfDisk(const std::string& disk) const -> Labels {
  return {{kKindLabel, "workspace"}, {kDiskLabel, disk}, {kStoreLabel, store}};
}

std::string Ownership::NameOf(std::string disk) const {
  std::ranges::replace(disk, '_', '-');
  return fmt::format("sandlot-{}-{}", store, disk);
}

Epitaph Epitaph::Of(Cause cause, std::string_view message) {
  Epitaph epitaph{.cause = cause};
  epitaph.message.Assign(message);
  return epitaph;
}

Epitaph Epitaph::Of(const Result<Epitaph>& outcome) {
  return outcome ? *outcome : Of(Cause::kEngineFailed, outcome.error().message);
}

}  // namespace sandlot
