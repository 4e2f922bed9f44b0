// One installation, seen from inside its jail.
#pragma once

#include <string>

#include "jail/server_jail.h"
#include "packages/packages.h"

namespace sandlot {

inline constexpr const char* kInstallerRoot = "root";  // Within the jail's first directory.

struct InstallerJob {
  const LayerPlan& plan;
  std::string certificates;
  // Tar streams: two in, one out.
  int image = -1;
  int packages = -1;
  int layer = -1;
  int proxy = -1;  // Takes a socket to listen on; -1 when offline.
};

// As PID 1: unpacks, confines itself, runs guest/packages/install, and sends what that changed.
Result<> BeInstaller(const Jail& jail, const InstallerJob& job);

}  // namespace sandlot
