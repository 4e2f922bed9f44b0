// With basic isolation, a process that stays root beside each sandbox and does by polling what
// cgroups and a pid namespace would: it counts and limits what the run uses, and ends all of it.
#pragma once

#include <cstdint>
#include <string>

namespace sandlot::shim {

struct Beat {
  std::string directory;  // It is removed at the end.
  std::uint64_t most_disk_bytes = 0;
  int proc = -1;
  int ledger = -1;
};

// The caller becomes the warden, and this returns in its child. The warden ends the sandbox when
// that child ends or the daemon closes the result pipe. Its rounds begin once the descriptor that
// is returned has been closed.
int ContinueUnderWarden(const Beat& beat);

}  // namespace sandlot::shim
