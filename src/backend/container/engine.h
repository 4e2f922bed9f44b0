// What an engine of containers must do. It lives in a launcher, blocks, and is called on many
// threads. Whoever can make containers can take over their host, so the daemon never talks to it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/message_socket.h"
#include "base/result.h"
#include "jail/spec.h"

namespace sandlot {

inline constexpr std::string_view kKindLabel = "sandlot.kind";  // "run" or "workspace".
inline constexpr std::string_view kOwnerLabel = "sandlot.owner";
inline constexpr std::string_view kStoreLabel = "sandlot.store";
inline constexpr std::string_view kDiskLabel = "sandlot.disk";

// Whose containers they are. An engine touches no others.
struct Ownership {
  using Labels = std::map<std::string_view, std::string>;
  Labels OfRun() const;
  Labels OfDisk(const std::string& disk) const;
  std::string NameOf(std::string disk) const;  // For its volume and its container.

  std::string owner;  // One daemon, across its restarts.
  std::string store;  // All the replicas of one database.
};

// Why a container's channel has ended, or never began.
struct Epitaph {
  enum class Cause : std::uint8_t { kEngineFailed, kOutOfMemory, kEnded };

  static Epitaph Of(Cause cause, std::string_view message);
  static Epitaph Of(const Result<Epitaph>& outcome);  // An error is the engine's.

  Cause cause = Cause::kEngineFailed;
  FixedText<1000> message;
};

using Names = std::vector<std::string>;

class RunEngine {
 public:
  virtual ~RunEngine() = default;

  // Checks that the engine will do, and gives it the image.
  virtual Result<> Prepare() = 0;

  // Starts a container whose agent serves one run, and joins that agent's channel to `daemon` until
  // either ends.
  virtual Result<Epitaph> Host(const std::string& name, MiB memory, int daemon) = 0;

  // Succeeds if there is none.
  virtual Result<> Remove(const std::string& name) = 0;

  virtual Result<Names> ListOwn() = 0;
  virtual Result<Names> ListIdle() = 0;  // Those of the store that are not running.

  // The longest that Host takes to start one.
  virtual Seconds patience() const = 0;
};

// As WorkspaceBackend, which says what may be repeated.
class WorkspaceEngine {
 public:
  struct Machine {
    std::string disk;
    std::string volume;  // The disk that is on /workspace: that one, or a named volume.
    std::string image;   // Its path, or a provider's id.
    bool is_bare = false;
    SlotLimits limits;
    MiB disk_size;
  };

  virtual ~WorkspaceEngine() = default;

  // Comes first, and is called again until it has succeeded.
  virtual Result<> Prepare() = 0;

  // The image is its id here, and a named volume has none.
  virtual Result<> MakeDisk(const Machine& machine) = 0;
  virtual Result<> RemoveDisk(const std::string& disk) = 0;
  virtual Result<> SetAside(const std::string& disk) = 0;
  virtual Result<Names> ListDisks() = 0;

  // As for a run, and calls `on_up` once the agent has been started.
  virtual Result<Epitaph> Host(const Machine& machine, int daemon,
                               const std::function<void()>& on_up) = 0;
  virtual Result<> Halt(const std::string& disk) = 0;
  virtual Result<> SetFrozen(const std::string& disk, bool is_frozen) = 0;
};

}  // namespace sandlot
