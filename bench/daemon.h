// The daemon under test.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sandlot::bench {

// The proportional set size of a process and all its descendants.
double TreeSizeKiB(std::string_view pid);

class Daemon {
 public:
  // With its default settings, logging included, but for each NAME=VALUE given. Returns
  // once its fork servers, if it has any, are up.
  static Result<std::unique_ptr<Daemon>> Start(const std::string& program,
                                               std::vector<std::string> settings = {});

  Daemon() = default;
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon();

  unsigned short port() const { return port_; }
  const std::string& directory() const { return directory_; }

  // Waits for a log line that holds `text`, and returns it.
  Result<std::string> AwaitLog(std::string_view text) const;

  // Of the daemon's own process, so far.
  double PeakMemoryMiB() const;

  // Summed over the daemon and all its descendants.
  double ProportionalSetSizeMiB() const;

 private:
  std::string directory_;
  pid_t pid_ = -1;
  unsigned short port_ = 0;
};

}  // namespace sandlot::bench
