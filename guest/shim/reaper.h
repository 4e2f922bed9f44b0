// PID 1 of a sandbox. User code cannot be that process itself: it would ignore SIGTERM and
// `alarm`, and inherit every orphan.
#pragma once

namespace sandlot::shim {

// Returns in a new child process. The caller stays behind to reap; when that child ends, it
// writes a kExit frame and exits, and the kernel kills whatever is left.
//
// The two share their memory, which saves copying and freeing the interpreter's page tables a
// second time. The reaper is therefore as untrusted as the user's code, and as confined.
void ContinueUnderReaper();

}  // namespace sandlot::shim
