// All that stands on the engine, wired together: storage, the network, and runs.
#pragma once

#include <memory>
#include <set>

#include "cli/engine.h"
#include "run/run_service.h"

namespace sandlot {

class Services {
 public:
  // Opens what needs the caller's privileges, and starts no thread.
  static Result<std::unique_ptr<Services>> Open(Engine& engine, const Settings& settings);

  Services(Engine& engine, const Settings& settings, std::unique_ptr<Storage> storage,
           EgressPolicy policy);

  // From now on, removes what has expired.
  void Sweep();

  Storage& storage() { return *storage_; }
  RunService& runs() { return runs_; }

 private:
  std::unique_ptr<Storage> storage_;
  Dialer dialer_;
  RunService runs_;
  Seconds sweep_interval_{60};
  Timer next_sweep_;
  std::unique_ptr<Operation> sweep_;
};

}  // namespace sandlot
