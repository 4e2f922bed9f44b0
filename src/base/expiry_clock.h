// What expiry is judged by, so that a wall clock which jumps forward deletes nothing early.
#pragma once

#include "base/wall_time.h"

namespace sandlot {

// The wall clock's time, less its jumps forward within the last `lifetime`. Whatever has that
// lifetime and was stamped before a jump thus lives its full time, and so does what is stamped
// after it. A new process knows of no jump.
WallTime NowForExpiry(Seconds lifetime);

// Now() reports each of its readings.
void NoteWallTime(WallTime now);

}  // namespace sandlot
