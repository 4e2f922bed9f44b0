#include "agent/edits.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <mutex>

#include "agent/draft.h"
#include "agent/owners.h"
#include "base/files.h"

namespace sandlot::agent {
namespace {

constexpr MiB kLargestEdit{32};

std::unexpected<Error> TooLargeToEdit(const std::string& path) {
  return Fail(fmt::format("{} is, or would be, larger than {} MiB; edit it with a command",
                          Quoted(path), kLargestEdit.count),
              ErrorKind::kTooLarge);
}

struct Replaced {
  std::string text;
  std::size_t count = 0;
};

// Stops early once the text is too large.
Replaced ReplaceAll(std::string_view text, std::string_view old, std::string_view fresh) {
  Replaced result;
  while (result.text.size() <= kLargestEdit.bytes()) {
    // Unlike find, it takes linear time whatever the text.
    const auto* match =
        static_cast<const char*>(::memmem(text.data(), text.size(), old.data(), old.size()));
    if (match == nullptr) break;
    result.text.append(text.substr(0, match - text.data())).append(fresh);
    text.remove_prefix(match - text.data() + old.size());
    ++result.count;
  }
  result.text += text;
  return result;
}

std::string WithCrLf(std::string_view text) {
  return ReplaceAll(ReplaceAll(text, "\r\n", "\n").text, "\n", "\r\n").text;
}

// Whether every line ends in CRLF.
bool IsCrLf(std::string_view text) { return text.contains('\n') && WithCrLf(text) == text; }

}  // namespace

Result<Json> Stat(const FileRequest& request) {
  const std::string path = request.Path();
  const Entry entry =
      path.empty() || path == "/" ? Entry{TRY(OpenDirectory(path)), "."} : TRY(FindEntry(path));
  return DescribeEntry(entry.parent.get(), entry.name, path);
}

Result<Json> Resolve(const FileRequest& request) {
  const UniqueFd found = TRY(Locate(request.Path()));
  JsonWriter json;
  json.BeginObject()
      .Member("path", ToUtf8(RealPathOf(found)))
      .Member("is_directory", IsDirectory(found));
  return json.EndObject().TakeJson();
}

Result<Json> MakeDirectory(const FileRequest& request) {
  return DescribeEntry(TRY(MakeDirectories(request.Path())).get(), ".", request.Path());
}

Result<Json> SetPermissions(const FileRequest& request) {
  const std::string path = request.Path();
  const UniqueFd located = TRY(Locate(path));
  const std::string name = ProcPath(located.get());
  const std::optional<unsigned> owner = IdOfOwner(kUserTable, request["owner"].String());
  const std::optional<unsigned> group = IdOfOwner(kGroupTable, request["group"].String());
  // The owner comes first, since changing that clears the set-id bits.
  if ((owner || group) && ::chown(name.c_str(), owner.value_or(-1), group.value_or(-1)) != 0)
    return FileError("set the owner of", path);
  const auto mode = NumberOf<mode_t>(request["mode"]);
  if (mode != 0 && ::chmod(name.c_str(), mode) != 0) return FileError("set the mode of", path);
  return EmptyObject();
}

Result<Json> Move(const FileRequest& request) {
  const std::string from_path = request.Path("from");
  const std::string to_path = request.Path("to");
  const Entry from = TRY(FindEntry(from_path));
  TRY(DescribeEntry(from.parent.get(), from.name, from_path));  // Before any parent is made.
  if (to_path.starts_with(from_path + "/")) return Invalid("nothing can be moved into itself");
  const Entry to = TRY(MakeRoomForEntry(to_path));
  Result<Json> moved = DescribeEntry(from.parent.get(), from.name, to_path);
  if (::renameat2(from.parent.get(), from.name.c_str(), to.parent.get(), to.name.c_str(),
                  IsTrue(request["overwrite"]) ? 0 : RENAME_NOREPLACE) != 0 ||
      ::fsync(to.parent.get()) != 0 || ::fsync(from.parent.get()) != 0) {
    return FileError("move it to", to_path);
  }
  return moved;
}

Result<Json> Delete(const FileRequest& request) {
  const std::string path = request.Path();
  const auto [parent, name] = TRY(FindEntry(path));
  if (::unlinkat(parent.get(), name.c_str(), 0) != 0 &&
      (errno != EISDIR || IsTrue(request["no_directory"]) ||
       ::unlinkat(parent.get(), name.c_str(), AT_REMOVEDIR) != 0)) {
    if (errno != ENOTEMPTY) return FileError("delete", path);
    if (!IsTrue(request["recursive"])) {
      return Fail(Quoted(path) + " is not empty; add recursive=true", ErrorKind::kConflict);
    }
    // It walks by descriptors, and follows no link.
    std::error_code error;
    std::filesystem::remove_all(ProcPath(parent.get()) + "/" + name, error);
    errno = error.value();
    if (error) return FileError("delete all of", path);
  }
  if (::fsync(parent.get()) != 0) return FileError("delete", path);
  return Json::FromTrustedText(R"({"deleted":true})");
}

Result<Json> ReplaceText(const FileRequest& request) {
  // Agents send edits of one file side by side, and each must see the one before.
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  const std::string path = request.Path();
  std::string text;
  TRY(ReadPieces(TRY(OpenFile(path)).get(), path, [&](std::string_view piece) -> Result<> {
    text += piece;
    return text.size() <= kLargestEdit.bytes() ? Result<>() : TooLargeToEdit(path);
  }));
  const std::string old = request["old"].String();
  const std::string fresh = request["new"].String();
  const Replaced replaced = IsCrLf(text) ? ReplaceAll(text, WithCrLf(old), WithCrLf(fresh))
                                         : ReplaceAll(text, old, fresh);
  if (replaced.count == 0 && IsTrue(request["may_miss"]))
    return Json::FromTrustedText(R"({"replaced":0})");
  if (replaced.count == 0)
    return Fail(Quoted(path) + " does not have that text", ErrorKind::kConflict);
  if (replaced.text.size() > kLargestEdit.bytes()) return TooLargeToEdit(path);
  if (replaced.count > 1 && !IsTrue(request["all"])) {
    return Fail(fmt::format("{} has that text {} times; give more of it, or set all to true",
                            Quoted(path), replaced.count),
                ErrorKind::kConflict);
  }
  Draft draft = TRY(Draft::Begin(path, /*keep_both=*/false));
  TRY(draft.Write(replaced.text));
  JsonWriter json;
  json.BeginObject().Splice(TRY(draft.Commit())).Member("replaced", replaced.count);
  return json.EndObject().TakeJson();
}

}  // namespace sandlot::agent
