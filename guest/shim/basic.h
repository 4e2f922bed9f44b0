// What a sandbox does to itself with basic isolation, where it has no namespaces and no cgroups:
// a directory and a user of its own, Landlock, resource limits and a filter.
#pragma once

#include <string>

#include "channel/spawn.h"
#include "shim/confine.h"

namespace sandlot::shim {

struct BasicSite {
  uid_t uid = 0;
  std::string directory;    // What /sandbox is to any other sandbox.
  std::string code_folder;  // May be empty.
};

// Also enters its working directory.
BasicSite MakeBasicSite(const SpawnRequest& request);

// Returns the descriptor that hears of each call to `socket`.
int ConfineBasic(const SpawnRequest& request, const BasicSite& site, int proc,
                 const RunFilter& filter);

}  // namespace sandlot::shim
