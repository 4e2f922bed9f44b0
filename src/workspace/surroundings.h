// The calls that make a booted workspace ready for commands.
#pragma once

#include "skill/skills.h"
#include "workspace/settings.h"

namespace sandlot {

// `certificates` are trusted besides the image's.
Json ConfigureCall(const WorkspaceOptions& options, const WorkspaceSettings& settings,
                   const std::string& certificates, bool is_dedicated, bool is_hosted);

Json StartupCall(const WorkspaceSettings& settings);
Json EntrypointCall(const WorkspaceSettings& settings, const SkillVersion& skill,
                    const std::string& directory);

}  // namespace sandlot
