// Turns the calling process, an interpreter that has loaded its libraries, into a fork server.
#pragma once

namespace sandlot::shim {

// Serves the daemon's requests and exits when the daemon hangs up. It returns only in a new
// sandbox, once for each, confined. The result says whether there is time to rehearse.
bool ForkSandboxes();

// Hands this sandbox's pipes to the daemon, which may send a job from then on.
void AnnounceReady();

// Announces, and waits as one process until a job arrives. Then does the next.
void AwaitJob();

// Returns as PID 2 under a reaper or, with basic isolation, has the warden begin its rounds.
void BecomeWorker();

// Tells the daemon that `step` failed, with errno, and ends the sandbox.
[[noreturn]] void Abandon(const char* step);

inline void Require(bool succeeded, const char* step) {
  if (!succeeded) Abandon(step);
}

}  // namespace sandlot::shim
