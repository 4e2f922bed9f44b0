#include "skill/skills.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "channel/agent.h"
#include "skill/package.h"

namespace sandlot {
namespace {

constexpr std::uint64_t kMostEntries = 50'000;
constexpr std::size_t kLongestPackageName = 128;
constexpr std::string_view kSelectSkills =
    "SELECT name, version, published_at, archive, has_entrypoint, contents FROM skills s WHERE "
    "project = ?";

std::vector<SkillVersion> VersionsIn(const SqlRows& rows) {
  std::vector<SkillVersion> versions;
  for (const SqlRow& row : rows) {
    versions.push_back({.name = row[0],
                        .version = row[1],
                        .published_at = row.Time(2),
                        .archive = StoredArchive::From(Json::FromTrustedText(row[3])),
                        .has_entrypoint = row.Integer(4) != 0,
                        .contents = Json::FromTrustedText(row[5])});
  }
  return versions;
}

Result<std::string> NameFor(const SkillUpload& upload, const Json& contents) {
  if (!upload.name.empty()) return upload.name;
  auto skills = contents.Items();
  std::string name = skills.Next().value_or(JsonItem()).value["name"].String();
  if (skills.Next()) return Invalid("the package has several skills, so give it a name");
  std::ranges::replace(name, ' ', '-');
  TRY(CheckSkillName(name));
  return name;
}

}  // namespace

// Letters of any script pass.
Result<> CheckSkillName(std::string_view name) {
  std::string ascii(name);
  std::ranges::replace_if(ascii, [](unsigned char byte) { return byte >= 0x80; }, 'x');
  if (IsUtf8(name) && IsPlainName(ascii, "-_.", kLongestPackageName) && !name.starts_with('.'))
    return {};
  return Invalid(
      fmt::format("a package's name has up to {} bytes of letters, digits and -_., unlike {}",
                  kLongestPackageName, Quoted(ToUtf8(name))));
}

Result<SkillVersion> Skills::Publish(const std::string& project, const SkillUpload& upload) const {
  if (!upload.name.empty()) TRY(CheckSkillName(upload.name));
  const Bundle bundle = TRY(Bundle::Open(upload.file, {.encoding = upload.encoding,
                                                       .most_entries = kMostEntries,
                                                       .most_bytes = upload.limit.bytes(),
                                                       .setting = "workspaces.skill_mib"}));
  const std::unique_ptr<Blobs::Draft> draft = TRY(blobs_.Create(NewId("skill_") + ".tar.zst"));
  Sha256 digest;
  const SkillPackage package = TRY(RepackSkill(bundle, [&](std::string_view bytes) {
    digest.Add(bytes);
    return draft->Write(bytes);
  }));
  SkillVersion version{.name = TRY(NameFor(upload, package.contents)),
                       .version = package.digest.substr(0, kSkillVersionDigits),
                       .published_at = Now(),
                       .archive{.name = draft->name(),
                                .sha256 = digest.TakeHex(),
                                .size = draft->size(),
                                .totals = package.totals},
                       .has_entrypoint = package.has_entrypoint,
                       .contents = package.contents};
  // The new copy replaces any old one, so publishing again mends a damaged version.
  std::string replaced;
  TRY(blobs_.Commit(std::array<const Blobs::Draft*, 1>{draft.get()}, [&] {
    return database_.Transact("skills", [&] {
      replaced = Find(project, version.Directory()).value_or(SkillVersion()).archive.name;
      // It becomes the latest even if the clock has been set back.
      const WallTime latest = Find(project, version.name).value_or(SkillVersion()).published_at;
      version.published_at = std::max(version.published_at, latest + WallTime::duration(1));
      return database_.Execute(
          "INSERT INTO skills VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (project, name, version) DO "
          "UPDATE SET published_at = excluded.published_at, archive = excluded.archive",
          {project, version.name, version.version, version.published_at,
           version.archive.ToJson().text(), std::int64_t{version.has_entrypoint ? 1 : 0},
           version.contents.text()});
    });
  }));
  if (!replaced.empty()) std::ignore = blobs_.Remove(replaced);
  return version;
}

Result<std::vector<SkillVersion>> Skills::Select(const std::string& project,
                                                 std::string_view reference,
                                                 std::int64_t most) const {
  const std::string_view name = reference.substr(0, reference.find('@'));
  const std::string_view suffix = reference.substr(name.size());
  const SqlRows rows =
      TRY(database_.Query(fmt::format("{} AND name = ? AND ? IN ('', '@' || version) "
                                      "ORDER BY published_at DESC LIMIT ?",
                                      kSelectSkills),
                          {project, name, suffix, most}));
  if (rows.empty())
    return Fail("no skill has been published as " + Quoted(reference), ErrorKind::kNotFound);
  return VersionsIn(rows);
}

Result<SkillVersion> Skills::Find(const std::string& project, std::string_view reference) const {
  return TRY(Select(project, reference, 1)).front();
}

Result<std::vector<SkillVersion>> Skills::Versions(const std::string& project,
                                                   std::string_view reference) const {
  return Select(project, reference, INT64_MAX);
}

Result<> Skills::Delete(const std::string& project, std::string_view reference) const {
  const std::vector<SkillVersion> versions = TRY(Versions(project, reference));
  for (const SkillVersion& version : versions) {
    TRY(database_.Execute("DELETE FROM skills WHERE project = ? AND name = ? AND version = ?",
                          {project, version.name, version.version}));
    TRY(blobs_.Remove(version.archive.name));
  }
  return {};
}

Result<std::vector<SkillVersion>> Skills::Latest(const std::string& project) const {
  return VersionsIn(TRY(database_.Query(
      fmt::format("{} AND version = (SELECT version FROM skills WHERE project = s.project AND name "
                  "= s.name ORDER BY published_at DESC LIMIT 1) ORDER BY name",
                  kSelectSkills),
      {project})));
}

}  // namespace sandlot
