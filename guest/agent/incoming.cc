#include "agent/incoming.h"

#include <fmt/core.h>
#include <sys/file.h>

#include <filesystem>
#include <set>

#include "agent/walk.h"
#include "archive/tree.h"
#include "channel/agent.h"

namespace sandlot::agent {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> NamesIn(const fs::path& directory) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (fs::directory_iterator entry(directory, ignored), end; entry != end;
       entry.increment(ignored)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

// A directory that goes with this object, or with the next one if its process is killed.
class Aside {
 public:
  static Result<Aside> Make() {
    RemoveAbandoned();
    // Another process may take it for abandoned before it is locked.
    for (int attempt = 0;; ++attempt) {
      if (Result<Aside> aside = TryToMake(); aside || attempt == 10) return aside;
    }
  }

  static void RemoveAbandoned() {
    const Result<UniqueFd> parent = OpenDirectory(std::string(kIncomingDirectory));
    if (!parent) return;
    std::error_code ignored;
    for (const std::string& name : NamesIn(ProcPath(parent->get()))) {
      const UniqueFd lock = OpenSubdirectory(parent->get(), name);
      if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0)
        fs::remove_all(ProcPath(parent->get()) + "/" + name, ignored);
    }
    fs::remove(fs::path(kVolumePath) / kIncomingDirectory, ignored);
  }

  Aside() = default;
  Aside(Aside&&) = default;
  ~Aside() {  // NOLINT(bugprone-exception-escape): only running out of memory throws.
    if (std::exchange(lock_, {})) RemoveAbandoned();
  }

  fs::path path() const { return ProcPath(lock_.get()) + "/tree"; }

 private:
  static Result<Aside> TryToMake() {
    const UniqueFd parent = TRY(MakeDirectories(std::string(kIncomingDirectory)));
    std::string path = ProcPath(parent.get()) + "/XXXXXX";
    if (::mkdtemp(path.data()) == nullptr) return FileError("create", kIncomingDirectory);
    Aside aside;
    aside.lock_ = TRY(LockDirectory(path));
    if (::mkdir(aside.path().c_str(), 0755) != 0) return FileError("create", kIncomingDirectory);
    return aside;
  }

  UniqueFd lock_;
};

bool HaveSameBytes(const fs::path& one, const fs::path& other) {
  const Result<UniqueFd> first = Open(one, O_RDONLY | O_NOFOLLOW);
  const Result<UniqueFd> second = Open(other, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  std::string theirs;
  return first && second && ReadPieces(first->get(), "", [&](std::string_view ours) {
           theirs.resize(ours.size());
           const bool is_whole =
               ::read(second->get(), theirs.data(), theirs.size()) == std::ssize(ours);
           return is_whole && ours == theirs ? Result<>() : Fail("");
         });
}

// Renames cannot cross mounts, so no link can lead one out of the volume.
class Merger {
 public:
  Result<> MoveChildren(const fs::path& from, const fs::path& to, const std::string& shown) {
    for (const std::string& name : NamesIn(from)) TRY(Move(from / name, to, name, shown));
    return {};
  }

  Result<> Move(const fs::path& from, const fs::path& directory, const std::string& name,
                const std::string& shown) {
    const fs::path plain(name);
    for (int number = 0;; ++number) {
      const std::string free = number == 0 ? name
                                           : fmt::format("{:.200}-{}{:.40}", plain.stem().native(),
                                                         number, plain.extension().native());
      const fs::path to = directory / free;
      if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) {
        renamed_ += number > 0 ? 1 : 0;
        return {};
      }
      if (errno != EEXIST) return FileError("move in", JoinPath(shown, name));
      std::error_code ignored;
      const fs::file_type type = fs::symlink_status(from, ignored).type();
      if (type != fs::symlink_status(to, ignored).type()) continue;
      if (type == fs::file_type::directory) return MoveChildren(from, to, JoinPath(shown, free));
      // So that bringing the same files in again changes nothing.
      if (type == fs::file_type::regular
              ? fs::file_size(from, ignored) == fs::file_size(to, ignored) &&
                    HaveSameBytes(from, to)
              : fs::read_symlink(from, ignored) == fs::read_symlink(to, ignored)) {
        return {};
      }
    }
  }

  std::uint64_t renamed() const { return renamed_; }

 private:
  std::uint64_t renamed_ = 0;
};

bool IsOurSkill(std::string_view name) {
  const std::string_view version = name.substr(name.rfind('@') + 1);
  return name.contains('@') && version.size() == kSkillVersionDigits &&
         version.find_first_not_of("0123456789abcdef") == version.npos;
}

bool HoldsSkill(int parent, const std::string& name) {
  const auto is_other = [](const Visit& entry) -> Result<bool> {
    return AsciiLower(entry.name) != "skill.md";
  };
  return !Walk(OpenSubdirectory(parent, name), "", {.depth = 3}, is_other).value_or(true);
}

// Directories that this makes belong to the owner of the archive's top.
Result<UniqueFd> MakeTarget(const std::string& path) {
  struct stat top{};
  ::stat(".", &top);
  ActAs({top.st_uid, top.st_gid});
  Result<UniqueFd> target = MakeDirectories(path);
  ActAs({::getuid(), ::getgid()});
  return target;
}

Result<> ShareSkills(Merger& merger) {
  const std::string shared(kSkillsDirectory);
  const UniqueFd projects = OpenSubdirectory(AT_FDCWD, shared);
  if (!projects) return {};
  for (const std::string& name : NamesIn(shared)) {
    if (!HoldsSkill(projects.get(), name)) continue;
    const fs::path skill = fs::path(shared) / name;
    TRY(merger.Move(skill, ProcPath(TRY(MakeTarget(shared)).get()), name, shared));
    std::error_code ignored;
    fs::remove_all(skill, ignored);
    ::rmdir(shared.c_str());
  }
  return {};
}

Result<> Flush() {
  if (::syncfs(TRY(OpenDirectory("")).get()) != 0) return FileError("save", "");
  return {};
}

Json Report(const ArchiveTotals& totals, std::uint64_t renamed) {
  JsonWriter json;
  json.BeginObject().Member("entries", totals.entries).Member("bytes", totals.bytes);
  return json.Member("renamed", renamed).EndObject().TakeJson();
}

}  // namespace

Result<Json> ReceiveTree(const Json& request, ByteSource source) {
  const std::string mode = request["mode"].String();
  const std::string path = FileRequest{request, request["base"].String()}.Path();
  if (mode == "restore") {
    const ArchiveTotals totals = TRY(UnpackTree(std::move(source), Owners::kOfArchive));
    TRY(Flush());
    return Report(totals, 0);
  }
  const Aside aside = TRY(Aside::Make());
  const fs::path tree = aside.path();
  if (::chdir(tree.c_str()) != 0) return FileError("enter", kIncomingDirectory);
  const ArchiveTotals totals =
      TRY(UnpackTree(std::move(source), mode == "absorb" ? Owners::kOfArchive : Owners::kCaller));
  TRY(Flush());
  Merger merger;
  if (mode == "place") {
    const Entry entry = TRY(MakeRoomForEntry(path));
    if (::renameat(AT_FDCWD, tree.c_str(), entry.parent.get(), entry.name.c_str()) != 0)
      return FileError("install", path);
  } else {
    // A new volume belongs to root until its first start.
    if (struct stat top{}; mode == "absorb" && ::stat(".", &top) == 0) {
      std::ignore = ::chown(std::string(kVolumePath).c_str(), top.st_uid, top.st_gid);
    }
    if (mode == "absorb") TRY(ShareSkills(merger));
    TRY(merger.MoveChildren(".", ProcPath(TRY(MakeTarget(path)).get()), path));
  }
  TRY(Flush());
  return Report(totals, merger.renamed());
}

Result<Json> PruneSkills(const FileRequest& request) {
  Aside::RemoveAbandoned();
  const std::vector<std::string> wanted = TextsOf(request["keep"]);
  const std::set<std::string> keep(wanted.begin(), wanted.end());
  JsonWriter json;
  json.BeginObject().Member("is_empty", NamesIn(kVolumePath).empty()).Key("present").BeginObject();
  const Result<UniqueFd> projects = OpenDirectory(std::string(kSkillsDirectory));
  for (const std::string& name :
       projects ? NamesIn(ProcPath(projects->get())) : std::vector<std::string>()) {
    if (keep.contains(name)) json.Member(name, true);
    if (keep.contains(name) || !IsOurSkill(name)) continue;
    // All at once, or half of it could later pass for the whole.
    if (const Result<Aside> aside = Aside::Make()) {
      ::renameat(projects->get(), name.c_str(), AT_FDCWD, (aside->path() / name).c_str());
    }
  }
  return json.EndObject().EndObject().TakeJson();
}

}  // namespace sandlot::agent
