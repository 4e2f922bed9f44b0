#include "skill/package.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "skill/front_matter.h"

namespace sandlot {
namespace {

constexpr std::size_t kLargestEntrypoint = 256 << 10;
constexpr std::size_t kMostSkills = 200;

bool HasPart(const std::string& path, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [slashed = "/" + path + "/"](std::string_view name) {
    return slashed.contains(fmt::format("/{}/", name));
  });
}

// With its slash; empty if there is none. `skills` is part of the layout.
std::string EnclosingFolder(const std::vector<BundleItem>& items) {
  if (items.empty()) return "";
  const std::string folder = items.front().path.substr(0, items.front().path.find('/')) + "/";
  const auto is_inside = [&](const BundleItem& item) {
    return (item.path + (S_ISDIR(item.mode) ? "/" : "")).starts_with(folder);
  };
  return AsciiLower(folder) != "skills/" && std::ranges::all_of(items, is_inside) ? folder : "";
}

class Repacker {
 public:
  Repacker(std::string folder, ByteSink sink)
      : folder_(std::move(folder)), writer_(std::move(sink)) {}

  Result<> Take(BundleItem item, const Bundle::Content& read) {
    if (item.path.size() < folder_.size() || HasPart(item.path, {".git", "__pycache__"})) return {};
    item.path.erase(0, folder_.size());
    if (item.is_hard_link) {
      if (!item.link.starts_with(folder_) || !files_.contains(item.link.substr(folder_.size())))
        return Invalid(Quoted(ToUtf8(item.path)) + " is a hard link to no file of the package");
      item.link.erase(0, folder_.size());
    }
    const bool is_file = S_ISREG(item.mode) && !item.is_hard_link;
    const bool is_program = (item.mode & S_IXUSR) != 0 || !S_ISREG(item.mode);
    item.mode = (item.mode & S_IFMT) | (is_program ? 0755 : 0644);
    const bool is_script = is_file && AsciiLower(item.path) == kEntrypoint;
    if (is_script || item.path.substr(0, item.path.find('/')) == kEntrypoint) {
      // The script is renamed, and so can meet what the bundle has seen no clash with.
      if (has_script_ || (is_script && is_scripts_name_taken_))
        return Invalid(Quoted(kEntrypoint) + " is there twice");
      (is_script ? has_script_ : is_scripts_name_taken_) = true;
    }
    if (is_script) return TakeEntrypoint(item, read);
    TRY(AddItem(writer_, item));
    Sha256 digest;
    std::string head;
    if (is_file) {
      TRY(read([&](std::string_view bytes) {
        digest.Add(bytes);
        head += bytes.substr(0, kLargestFrontMatter - head.size());
        return writer_.Write(bytes);
      }));
    }
    if (!S_ISDIR(item.mode))
      files_[item.path] = fmt::format("{:o} {} {}", item.mode, digest.TakeHex(), item.link);
    return is_file ? NoteSkill(item.path, head) : Result<>();
  }

  Result<SkillPackage> Finish() {
    if (skills_.empty()) return Invalid("the package has no SKILL.md");
    Sha256 digest;
    for (const auto& [path, summary] : files_)
      digest.Add(fmt::format("{0}{2}{1}{2}", path, summary, '\0'));
    JsonWriter json;
    json.BeginArray();
    for (const auto& [path, matter] : skills_) {
      json.BeginObject().Member("name", matter.name).Member("description", matter.description);
      json.Member("path", ToUtf8(path)).EndObject();
    }
    const auto totals = TRY(writer_.Close());
    return SkillPackage{.digest = digest.TakeHex(),
                        .contents = json.EndArray().TakeJson(),
                        .has_entrypoint = files_.contains(std::string(kEntrypoint)),
                        .totals = totals};
  }

 private:
  Result<> TakeEntrypoint(BundleItem item, const Bundle::Content& read) {
    item.path = kEntrypoint;
    if (item.size > kLargestEntrypoint)
      return Fail(fmt::format("{} has more than {} bytes", kEntrypoint, kLargestEntrypoint),
                  ErrorKind::kTooLarge);
    std::string text;
    TRY(read([&](std::string_view bytes) {
      text += bytes;
      return Result<>();
    }));
    if (text.contains('\0'))
      return Invalid(fmt::format("{} has a NUL; is it UTF-16?", kEntrypoint));
    text = AsShellScript(text);
    item.size = text.size();
    item.mode = S_IFREG | 0755;
    files_[item.path] = Sha256Hex(text);
    TRY(AddItem(writer_, item));
    return writer_.Write(text);
  }

  Result<> NoteSkill(const std::string& path, std::string_view head) {
    if (!AsciiLower("/" + path).ends_with("/skill.md") ||
        HasPart(path, {"node_modules", ".venv", "venv"}))
      return {};
    const Result<FrontMatter> matter = ParseFrontMatter(head);
    if (!matter) return Invalid(fmt::format("{}: {}", ToUtf8(path), matter.error().message));
    if (skills_.size() == kMostSkills)
      return Fail(fmt::format("the package has more than {} skills", kMostSkills),
                  ErrorKind::kTooLarge);
    skills_[path] = *matter;
    return {};
  }

  std::string folder_;
  ArchiveWriter writer_;
  std::map<std::string, std::string> files_;
  std::map<std::string, FrontMatter> skills_;
  bool has_script_ = false;
  bool is_scripts_name_taken_ = false;
};

}  // namespace

Result<SkillPackage> RepackSkill(const Bundle& bundle, ByteSink sink) {
  Repacker repacker(EnclosingFolder(bundle.items()), std::move(sink));
  TRY(bundle.Visit(std::bind_front(&Repacker::Take, &repacker)));
  return repacker.Finish();
}

}  // namespace sandlot
