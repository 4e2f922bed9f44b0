// What each project's runs have used, on the shared sandboxes and on its own cloud. It is summed in
// memory and written about once a second, so that no request waits for it.
#pragma once

#include <map>
#include <mutex>

#include "backend/run_backend.h"
#include "project/storage.h"

namespace sandlot {

class UsageTotals {
 public:
  struct Total {
    std::int64_t runs = 0;
    std::int64_t cpu_us = 0;
    std::int64_t memory_mib_ms = 0;
  };

  UsageTotals(EventLoop& loop, Storage& storage) : storage_(storage), timer_(loop) {}
  ~UsageTotals();

  void Add(const std::string& project, bool is_on_own_cloud, const Usage& usage);  // On the loop.
  Result<Total> Get(const std::string& project, bool is_on_own_cloud);             // Blocks.

 private:
  using Totals = std::map<std::pair<std::string, std::int64_t>, Total>;

  void FlushSoon();
  Result<> Flush();

  Storage& storage_;
  std::mutex flushing_;
  std::mutex mutex_;  // For the next.
  Totals unwritten_;
  Timer timer_;
  std::unique_ptr<Operation> flush_;
};

}  // namespace sandlot
