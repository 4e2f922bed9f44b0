// One command. It has finished when its first process has ended, and is over when no process is
// left.
#pragma once

#include <list>
#include <optional>

#include "agent/output.h"
#include "agent/supervisor.h"

namespace sandlot::agent {

class Command {
 public:
  // None may destroy the command.
  struct Observer {
    Stream* stream = nullptr;  // Is sent the output. The command waits while it has no room.
    std::function<void()> on_finished;
    std::function<void()> on_over;
    std::function<void()> on_input_taken;
  };

  Command(Agent& agent, Spawner& spawner, const Json& request);

  Result<> Start(const Json& request);

  // Until the operation is destroyed.
  std::unique_ptr<Operation> Observe(Observer observer);
  void ReadOutput();  // To be called when an observer has room again, or has left.

  void WriteInput(std::string_view bytes);
  void EndInput();
  std::size_t unwritten_input() const { return input_.size() - input_written_; }
  bool is_input_full() const { return unwritten_input() > 1U << 20U; }
  void Resize(const Json& size) const;

  // Kills its whole process tree, and reports `kind` as the cause if it had not finished.
  void Kill(const std::string& kind, const std::string& message);
  void Signal(int signal) const;
  void Interrupt();  // SIGTERM, and a kill a little later.
  void HangUp();     // Closes its terminal.

  JsonWriter& WriteSummary(JsonWriter& json) const;
  Json Describe() const;

  const std::string& id() const { return id_; }
  const std::string& held_shell() const { return held_shell_; }  // Empty if it holds none.
  const Output& output(Part part) const { return (part == Part::kData ? out_ : err_).output; }
  bool has_finished() const { return has_finished_; }
  bool is_over() const { return has_finished_ && !supervisor_; }

 private:
  struct Source {
    Part part;
    Output output;
    std::optional<Watch> pipe;
  };

  struct Counters {
    std::uint64_t memory_kills = 0;
    std::uint64_t refused_processes = 0;
  };

  static Counters ReadCounters();
  Result<std::array<UniqueFd, 3>> OpenPipes(bool has_input);
  Result<std::array<UniqueFd, 3>> OpenTerminal(const Json& size);
  std::size_t Read(Source& source);
  void FlushInput();
  void OnSupervisor();
  void FinishIfDrained();
  void Finish();
  void NameCause();
  void Tell(std::function<void()> Observer::* event);

  Agent& agent_;
  Spawner& spawner_;
  std::string id_;
  std::string title_;
  std::string started_at_;
  std::string held_shell_;
  Clock::time_point start_ = Clock::now();
  Milliseconds duration_{};
  Counters counters_ = ReadCounters();
  Source out_;
  Source err_;
  std::optional<Watch> input_pipe_;
  std::string input_;
  std::size_t input_written_ = 0;
  bool input_has_ended_ = false;
  pid_t supervisor_pid_ = -1;
  std::optional<Watch> supervisor_;
  std::optional<int> exit_code_;
  bool was_signalled_ = false;
  bool has_finished_ = false;
  std::string error_kind_;
  std::string error_message_;
  Timer deadline_;
  Timer next_kill_;
  std::list<std::weak_ptr<Observer>> observers_;
};

}  // namespace sandlot::agent
