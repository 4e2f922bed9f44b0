// Whoever can make containers can take over their host. So only a launcher talks to the engine, and
// all that the daemon can ask of it is one more container of the one kind that was fixed
// beforehand.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/message_socket.h"
#include "jail/launcher_process.h"

namespace sandlot {

// Why a container's stream has ended.
struct Epitaph {
  enum class Cause : std::uint8_t { kEngineFailed, kOutOfMemory, kEnded };

  Cause cause = Cause::kEngineFailed;
  FixedText<1000> message;
};

// It lives in the launcher, and blocks. All but Prepare are called on many threads.
class ContainerEngine {
 public:
  virtual ~ContainerEngine() = default;

  // Checks that the engine will do, gives it the image, and removes what an earlier launcher left.
  virtual Result<> Prepare() = 0;

  // Starts a container whose agent serves one run, and joins that agent's channel to `daemon` until
  // either ends.
  virtual Epitaph Host(const std::string& name, int daemon) = 0;

  // Succeeds if there is none.
  virtual Result<> Remove(const std::string& name) = 0;
};

class ContainerLauncher {
 public:
  struct Container {
    UniqueFd channel;  // Closing it removes the container.
    UniqueFd epitaph;  // Has one by the time that the channel ends.
  };

  // Call before any thread exists.
  static Result<ContainerLauncher> Fork(ContainerEngine& engine, std::uint64_t most_containers);

  // It does not wait: what is written to the channel is taken once the container is up.
  Result<Container> Start() const;

  const LauncherProcess& process() const { return *process_; }

 private:
  std::unique_ptr<LauncherProcess> process_;
};

Epitaph EpitaphOf(Epitaph::Cause cause, std::string_view message);

}  // namespace sandlot
