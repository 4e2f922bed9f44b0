// A command runs beneath a supervisor that adopts its orphans, so its whole process tree can be
// found, whatever it does with sessions. The two are started ahead of need and wait for a job.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "agent/agent.h"

namespace sandlot::agent {

inline constexpr std::string_view kSuperviseArgument = "supervise";

// Where a job's script can be read, if it has one.
inline constexpr int kScriptFd = 3;

struct Job {
  std::vector<std::string> arguments;
  Json tool;  // A request for RunTool, in their place.
  Variables environment;
  std::string script;  // For what is too long for an argument.
  std::string directory;
  bool make_directory = false;
  bool has_terminal = false;
  User user;
};

struct Supervisor {
  pid_t pid = -1;
  // Gives the first process' wait status, as an int, and closes when no process is left.
  UniqueFd socket;
};

class Spawner {
 public:
  explicit Spawner(EventLoop& loop) : refill_(loop) {}

  Result<Supervisor> Launch(const Job& job, std::array<int, 3> standard_streams);

  // Has a spare started, once the loop has nothing more pressing.
  void Refill(Seconds delay);

 private:
  std::optional<Supervisor> spare_;
  Timer refill_;
};

// The supervisor's `main`.
int Supervise();

}  // namespace sandlot::agent
