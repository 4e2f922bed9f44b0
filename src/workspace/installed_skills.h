// The skills that a workspace was last prepared with.
#pragma once

#include "workspace/records.h"

namespace sandlot {

// An array of {"name", "description", "path", "package", "version"}.
Json InstalledSkills(const WorkspaceRecord& record);

}  // namespace sandlot
