// The daemon's hold on one fork server process.
#pragma once

#include <memory>
#include <optional>

#include "backend/native/sandbox.h"
#include "base/event_loop.h"
#include "jail/server_jail.h"

namespace sandlot {

class ForkServer {
 public:
  struct Events {
    Callback on_ready;
    std::move_only_function<void(Error)> on_death;  // May destroy the server.
  };
  using Spawned = std::move_only_function<void(Result<Sandbox>)>;

  ForkServer(EventLoop& loop, JailedServer process, MiB disk, Events events);
  ForkServer(const ForkServer&) = delete;
  ForkServer& operator=(const ForkServer&) = delete;

  // A server that is ready finishes the requests it has, then exits. Its sandboxes live on.
  ~ForkServer();

  // The operation may outlive the server.
  Result<std::unique_ptr<Operation>> Spawn(Slots::Lease slot, bool rehearse,
                                           std::string_view code_folder, Spawned spawned);

  void Kill() const { sandlot::Kill(process_); }
  std::uint64_t spawn_count() const { return spawn_count_; }

 private:
  void OnControlReadable();

  EventLoop& loop_;
  Watch control_;
  UniqueFd console_;
  UniqueFd process_;
  MiB disk_;
  Timer start_up_deadline_;
  Events events_;
  std::uint64_t spawn_count_ = 0;
};

}  // namespace sandlot
