// The launcher of runs' containers. All that the daemon can ask of it is one more container of the
// one kind that was fixed beforehand, with so much memory.
#pragma once

#include <memory>

#include "backend/container/engine.h"
#include "jail/launcher_process.h"

namespace sandlot {

class ContainerLauncher {
 public:
  struct Container {
    UniqueFd channel;  // Closing it removes the container.
    UniqueFd epitaph;  // Has one by the time that the channel ends.
  };

  // Call before any thread exists. It removes what an earlier launcher of the same owner left, and
  // in time what other replicas have.
  static Result<ContainerLauncher> Fork(RunEngine& engine, std::uint64_t most_containers);

  // It does not wait: what is written to the channel is taken once the container is up.
  Result<Container> Start(MiB memory) const;

  const LauncherProcess& process() const { return *process_; }
  Seconds patience() const { return patience_; }

 private:
  std::unique_ptr<LauncherProcess> process_;
  Seconds patience_{};
};

}  // namespace sandlot
