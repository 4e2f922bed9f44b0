// The commands since the workspace started, and the calls on them.
#pragma once

#include <list>
#include <memory>

#include "agent/command.h"

namespace sandlot::agent {

class Commands {
 public:
  explicit Commands(Agent& agent) : agent_(agent), spawner_(agent.loop) { spawner_.Refill({}); }

  Result<std::shared_ptr<Command>> Start(const Json& request);
  Result<std::shared_ptr<Command>> StartUnlisted(const Json& request);

  Call Exec(const Json& request, Stream& stream);
  Call List(const Json& request, Stream& stream);
  Call Get(const Json& request, Stream& stream);
  Call Kill(const Json& request, Stream& stream);
  Call Follow(const Json& request, Stream& stream);
  Call ReadLog(const Json& request, Stream& stream);
  Call ForgetShell(const Json& request, Stream& stream);

 private:
  Result<std::shared_ptr<Command>> Find(const Json& request) const;
  Result<> CheckShellIsFree(const std::string& shell) const;
  void ForgetOldest();

  Agent& agent_;
  Spawner spawner_;
  std::list<std::shared_ptr<Command>> commands_;  // The newest first.
};

// Observes a command for a call. When it is destroyed, `on_left` is called.
std::unique_ptr<Operation> Attach(std::shared_ptr<Command> command, Command::Observer observer,
                                  std::function<void(Command&)> on_left = nullptr);

}  // namespace sandlot::agent
