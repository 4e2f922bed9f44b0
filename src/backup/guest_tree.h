// Packs and unpacks a disk that is a directory. A guest has chosen every name and link in there,
// so each is done by a child that has that directory for its root, and can only work on files.
// Owners are stored as the guest sees them, whoever we are.
#pragma once

#include "archive/format.h"

namespace sandlot {

// `take` gets an empty piece for each second in which nothing comes. What the guest has made
// unreadable fails with kWorkspaceFailed.
Result<> PackGuestTree(int directory, const ByteSink& take);
Result<> UnpackGuestTree(int directory, const ByteSource& source);

// Whether the second would take it. It fails as the first does.
Result<> VerifyGuestTree(int directory, const ByteSource& source);

// With files of all the guests' users.
Result<> RemoveGuestTrees(const std::string& directory);

}  // namespace sandlot
