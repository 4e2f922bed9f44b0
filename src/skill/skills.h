// Each project's published skill packages. A version never changes. Calls block.
#pragma once

#include <optional>
#include <vector>

#include "archive/stored_archive.h"
#include "base/units.h"
#include "store/blobs.h"
#include "store/database.h"

namespace sandlot {

struct SkillVersion {
  std::string Directory() const { return name + "@" + version; }

  std::string name;
  std::string version;
  WallTime published_at;
  StoredArchive archive;
  bool has_entrypoint = false;
  Json contents;  // See SkillPackage.
};

struct SkillUpload {
  int file = -1;     // A zip, or an archive of ours.
  std::string name;  // By default that of its only skill.
  std::string encoding;
  MiB limit;  // Unpacked.
};

class Skills {
 public:
  Skills(Database& database, const Blobs& blobs) : database_(database), blobs_(blobs) {}

  // It becomes the latest. The same files again are the same version.
  Result<SkillVersion> Publish(const std::string& project, const SkillUpload& upload) const;

  // `reference` is NAME for the latest, or NAME@VERSION. These fail with kNotFound.
  Result<SkillVersion> Find(const std::string& project, std::string_view reference) const;
  Result<std::vector<SkillVersion>> Versions(const std::string& project,
                                             std::string_view reference) const;  // Newest first.
  Result<> Delete(const std::string& project,
                  std::string_view reference) const;  // NAME is all its versions.

  Result<std::vector<SkillVersion>> Latest(const std::string& project) const;

 private:
  Result<std::vector<SkillVersion>> Select(const std::string& project, std::string_view reference,
                                           std::int64_t most) const;

  Database& database_;
  const Blobs& blobs_;
};

Result<> CheckSkillName(std::string_view name);

}  // namespace sandlot
