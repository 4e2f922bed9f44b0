// Checks a skill package, and rewrites it as an archive of ours with one layout.
#pragma once

#include "archive/bundle.h"
#include "base/json.h"

namespace sandlot {

inline constexpr std::string_view kEntrypoint = "entrypoint.sh";

struct SkillPackage {
  std::string digest;  // Of its names and contents, whatever the system, order and times.
  Json contents;       // [{"name", "description", "path"}], one for each SKILL.md.
  bool has_entrypoint = false;
  ArchiveTotals totals;
};

Result<SkillPackage> RepackSkill(const Bundle& bundle, ByteSink sink);

}  // namespace sandlot
