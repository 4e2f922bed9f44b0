// Most of a run's CPU time is the kernel's: copying the server's page tables, and undoing that.
#pragma once

namespace sandlot::shim {

// Call once, when the server has loaded all that it will. Children inherit all of its memory, and
// at the least cost that this kernel allows.
void PrepareMemoryForForks();

}  // namespace sandlot::shim
