// Paths, and the archives that carry them: ours, zips, skills and the layers of images.

#include <archive.h>
#include <archive_entry.h>
#include <sys/mman.h>
#include <zstd.h>

#include "archive/tree.h"
#include "base/text.h"
#include "fuzz/fuzz.h"
#include "fuzz/nest.h"
#include "image/layer.h"
#include "jail/workspace_mounts.h"
#include "skill/front_matter.h"
#include "skill/package.h"
#include "workspace/calls.h"

namespace sandlot::fuzz {
namespace {

constexpr std::string_view kSkillText = "---\nname: a\n---\n";

bool IsBeneath(const std::string& path) {
  return !path.starts_with('/') && !("/" + path + "/").contains("/../");
}

bool CheckPath(std::string_view input) {
  const auto place = [](std::string_view top, std::string_view path) {
    return std::filesystem::path(fmt::format("{}/{}/", top, path)).lexically_normal();
  };
  const Result<std::string> entry = CleanEntryPath(input);
  if (entry) Require(IsBeneath(*entry) && place("/a", *entry) == place("/a", input));
  if (const Result<std::string> normal = NormalizePath(input)) {
    Require(IsBeneath("./" + *normal));
    Require(place("/workspace", *normal) ==
            place(input.starts_with('/') ? "" : "/workspace", input));
  }
  if (const Result<HostDirectory> found = FindHostDirectory({"/srv/a", "/srv/a/b:ro"}, input)) {
    const std::string meant = place("", input);
    Require(meant.starts_with("/srv/a/") && meant == place(found->top, found->below));
    Require(found->is_read_only == meant.starts_with("/srv/a/b/"));
  }
  return entry.has_value();
}

UniqueFd InMemory(std::string_view bytes) {
  UniqueFd file(::memfd_create("archive", MFD_CLOEXEC));
  Require(WriteAll(file.get(), bytes, "") && ::lseek(file.get(), 0, SEEK_SET) == 0);
  return file;
}

std::string Compressed(std::string_view tar) {
  std::string frame(::ZSTD_compressBound(tar.size()), '\0');
  frame.resize(::ZSTD_compress(frame.data(), frame.size(), tar.data(), tar.size(), 1));
  return frame;
}

// With libarchive itself, which writes what ArchiveWriter would not. With a `top`, it is as ours.
std::string Packed(const std::vector<Nest::Entry>& entries, int format, const std::string& top) {
  std::string bytes(1 << 16, '\0');
  std::size_t size = 0;
  const Libarchive writer(::archive_write_new(), ::archive_write_free);
  ::archive_write_set_format(writer.get(), format);
  ::archive_write_set_bytes_per_block(writer.get(), 0);
  ::archive_write_open_memory(writer.get(), bytes.data(), bytes.size(), &size);
  const auto add = [&](const Nest::Entry& item, std::string_view content) {
    const ArchiveEntry entry(::archive_entry_new(), ::archive_entry_free);
    ::archive_entry_copy_pathname(entry.get(), item.path.c_str());
    ::archive_entry_set_mode(entry.get(), item.type | 0750U);
    if (item.type == S_IFLNK) ::archive_entry_copy_symlink(entry.get(), item.link.c_str());
    if (item.is_hard_link) ::archive_entry_copy_hardlink(entry.get(), (top + item.link).c_str());
    if (item.type != S_IFREG || item.is_hard_link) content = "";
    ::archive_entry_set_size(entry.get(), std::ssize(content));
    if (::archive_write_header(writer.get(), entry.get()) >= ARCHIVE_WARN && !content.empty())
      ::archive_write_data(writer.get(), content.data(), content.size());
  };
  if (!top.empty()) add({.path = "manifest.json"}, R"({"format":1})");
  for (Nest::Entry item : entries) {
    item.path.insert(0, top);
    add(item, kSkillText);
  }
  ::archive_write_close(writer.get());
  return bytes.substr(0, size);
}

std::string PackedAsOurs(std::string_view script) {
  return Packed(Nest::Get().EntriesOf(script), ARCHIVE_FORMAT_TAR_PAX_RESTRICTED, "workspace/");
}

Result<ArchiveTotals> Unpacked(std::string_view archive) {
  Result<ArchiveTotals> totals;
  Nest::Get().Within(
      [&] { totals = UnpackTree(SourceOf(InMemory(archive).get()), Owners::kCaller); });
  return totals;
}

// Gives the archive that it makes as a skill, or nothing.
std::string CheckedBundle(std::string_view bytes) {
  const UniqueFd file = InMemory(bytes);
  const Result<Bundle> bundle = Bundle::Open(file.get(), {.most_bytes = 1 << 16});
  if (!bundle) return "";
  for (const BundleItem& item : bundle->items()) {
    Require(IsBeneath(item.path) && (!item.is_hard_link || IsBeneath(item.link)));
    for (const BundleItem& other : bundle->items())
      Require(S_ISDIR(item.mode) || !other.path.starts_with(item.path + "/"));
  }
  std::string repacked;
  const Result<SkillPackage> skill = RepackSkill(*bundle, [&](std::string_view piece) {
    repacked += piece;
    return Result<>();
  });
  Require(!Is(skill, ErrorKind::kInternal));
  if (!skill) return "";
  Require(VerifyArchive(SourceOf(InMemory(repacked).get())).value() == skill->totals);
  return repacked;
}

// A skill that is taken must be one that a workspace can unpack.
bool CheckSkill(std::string_view input) {
  const std::string zip = Packed(Nest::Get().EntriesOf(input), ARCHIVE_FORMAT_ZIP, "");
  bool is_taken = false;
  for (const std::string& bytes : {Compressed(PackedAsOurs(input)), zip}) {
    const std::string repacked = CheckedBundle(bytes);
    if (!repacked.empty()) Require(is_taken = Unpacked(repacked).has_value());
  }
  return is_taken;
}

// It is applied twice, so that its whiteouts and links meet what is there.
bool CheckLayer(std::string_view input) {
  const std::string tar = Packed(Nest::Get().EntriesOf(input), ARCHIVE_FORMAT_TAR_GNUTAR, "");
  const auto apply = [&tar] { return ApplyLayer(InMemory(tar).get(), ".", nullptr).has_value(); };
  bool is_taken = false;
  Nest::Get().Within([&] { is_taken = apply() && apply(); });
  return is_taken;
}

bool CheckFrontMatter(std::string_view input) {
  const Result<FrontMatter> matter = ParseFrontMatter(input);
  if (matter) Require(!matter->name.empty() && IsUtf8(matter->name + matter->description));
  return matter.has_value();
}

}  // namespace

Target ArchiveTarget() {
  const std::string skill = "f aS\nd ab\nl aba ^S\nh abb aS\nf aE";
  const std::vector<Nest::Entry> zipped{{.path = "a/SKILL.md"}, {.path = "a\\\xB1\xED"}};
  return {
      {"Path", CheckPath, {"a/./b//c", "/workspace/a/..b", "/srv/a/./b/c"}},
      // These two take any bytes, and so write no file.
      {"Zip",
       [](std::string_view input) { return !CheckedBundle(input).empty(); },
       {Packed(zipped, ARCHIVE_FORMAT_ZIP, "")}},
      {"Tar",
       [](std::string_view input) { return !CheckedBundle(Compressed(input)).empty(); },
       {Packed({{.path = "SKILL.md"}}, ARCHIVE_FORMAT_TAR_PAX_INTERCHANGE, "workspace/")}},
      {"Tree",
       [](std::string_view input) { return Unpacked(Compressed(PackedAsOurs(input))).has_value(); },
       {"d .\nf ab\nh b ab\nl aa /\np S", "l a /\nf aa", "l a ^\nd a", "l a /\nh b aa", "f ^a"}},
      {"Skill",
       CheckSkill,
       {skill, "f S\nh a b", "f S\nd b\nh a b", "f S\nf ga\nh a ga", "f S\nf Ma\nh a Ma",
        "f S\nf E\nh a E", "f S\nf E\nf ea", "f S\nd e\nf E", "f S\nf E\nl e S", "f S\nl a b\nl b",
        "f S\nl b\nh a b"}},
      {"Layer",
       CheckLayer,
       {"f ab\nl b a\nf ba\nh S ab\nf aw\nf bo", "l a /\nf aa\nf ao", "l a ^\nd aa\nf aw",
        "h a /a\nf ^a"}},
      {"FrontMatter",
       CheckFrontMatter,
       {"\n---\r\nName: &n 'a'\ndescription: >\n  b \"\\xe9\"\nx: [*n, {y: ~}]\n---\nrest"}},
  };
}

}  // namespace sandlot::fuzz
