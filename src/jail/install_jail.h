// A jail for installing packages, whose scripts are as untrusted as any run. Unlike a run they are
// root of the user namespace, and the root file system is theirs to write to.
#pragma once

#include <functional>
#include <string>

#include "base/process.h"
#include "jail/report.h"
#include "jail/server_jail.h"

namespace sandlot {

// Runs `body` as PID 1 of new namespaces, in `cgroups`, with `directory` as its current
// one. It has only a loopback, and the descriptors in `keep`. Forks, so the caller must have one
// thread.
Result<Child> StartInstallJail(const Jail& jail, const Descriptors& cgroups,
                               const std::string& directory, std::vector<int> keep,
                               const std::function<Result<>()>& body);

// For `body`, before it runs anything: makes `root` all that it sees, and gives up whatever an
// installer does not need.
Result<> ConfineInstaller(const Jail& jail, const std::string& root);

}  // namespace sandlot
