// Brings an archive's files into the volume. Unless the volume is new, they are unpacked aside and
// moved in only once all have come, and nothing that is already there is lost.
#pragma once

#include "agent/file_request.h"
#include "archive/format.h"

namespace sandlot::agent {

// For a process of its own, since it changes directory. By the request's `mode`:
//
//   restore   straight into a new volume
//   place     as the directory `path`, in one step
//   merge     into `path`. A file that is there already with other content gets a number
//   absorb    the same, with its owners, and with its skills going to the shared directory
Result<Json> ReceiveTree(const Json& request, ByteSource source);

// Removes what was left half unpacked, and the skills that are not in the request's `keep`. Gives
// {"present": those of them that are, "is_empty": of the volume}.
Result<Json> PruneSkills(const FileRequest& request);

}  // namespace sandlot::agent
