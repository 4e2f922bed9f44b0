#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "cli/daemon_client.h"
#include "cli/save_whole.h"
#include "image/progress.h"
#include "workspace/calls.h"

namespace sandlot {
namespace {

namespace fs = std::filesystem;

class Copier {
 public:
  Copier(DaemonClient& client, std::string route, std::string chat)
      : client_(client), route_(std::move(route)), chat_(std::move(chat)) {}

  // As with cp, a target that is a directory gets the source under its own name.
  Result<> Upload(const fs::path& from, std::string to) {
    std::error_code error;
    const fs::path source = fs::canonical(from, error);
    if (error) return Fail(fmt::format("cannot read {}: {}", from.native(), error.message()));
    const Result<Json> there = Stat(to);
    if (!there && there.error().kind != ErrorKind::kNotFound) TRY(there);
    if (to.empty() || to.ends_with('/') || (there && (*there)["type"].String() == "directory")) {
      to = fs::path(to) / (from.has_filename() ? from.filename() : source.filename());
    }
    TRY(Put(source, to));
    if (!fs::is_directory(source, error)) return {};
    for (fs::recursive_directory_iterator entry(source, error), end; entry != end;
         entry.increment(error)) {
      TRY(Put(entry->path(), to / entry->path().lexically_relative(source)));
    }
    return error ? Fail(fmt::format("cannot read all of {}: {}", from.native(), error.message()))
                 : Result<>();
  }

  Result<> Download(const std::string& from, fs::path to) {
    const Json top = TRY(Stat(from));
    std::error_code unused;
    const bool is_into = !to.has_filename() || fs::is_directory(to, unused);
    if (is_into) TRY(CreateDirectories(to));
    if (is_into) to /= fs::path(TRY(NormalizePath(from))).filename();
    if (top["type"].String() != "directory") return Get(from, top, to);
    TRY(CreateDirectories(to));
    const std::size_t skipped = top["path"].String().empty() ? 0 : top["path"].String().size() + 1;
    for (Json offset = Json::FromTrustedText("0"); !offset.is(Json::Kind::kNull);) {
      const Json page = TRY(
          client_.Call({.url = Url("list", fmt::format("path={}&depth=128&limit=10000&offset={}",
                                                       PercentEncode(from), offset.text()))}));
      for (auto items = page["entries"].Items(); auto item = items.Next();) {
        // The names are the guest's, and must not lead out of `to`.
        const std::string path = item->value["path"].String();
        const std::string below =
            TRY(NormalizePath("./" + path.substr(std::min(skipped, path.size()))));
        const std::string type = item->value["type"].String();
        if (type == "directory") TRY(CreateDirectories(to / below));
        if (type == "file") TRY(Get(fs::path(from) / below, item->value, to / below));
        if (type != "directory" && type != "file") Skip(path);
      }
      offset = page["next_offset"];
    }
    return {};
  }

  Json Summary() const {
    JsonWriter json;
    json.BeginObject().Member("files", files_).Member("bytes", progress_.bytes());
    return json.Key("left_out").Array(left_out_).EndObject().TakeJson();
  }

 private:
  void Skip(const std::string& path) {
    fmt::print(stderr, "sandlot: left out {}, which is neither file nor directory\n",
               Quoted(left_out_.emplace_back(ToUtf8(path))));
  }

  std::string Url(std::string_view action, std::string_view query = "") const {
    return fmt::format("{}/{}?chat={}&{}", route_, action, PercentEncode(chat_), query);
  }

  Result<Json> Stat(const std::string& path) {
    return client_.Call({.url = Url("stat", "path=" + PercentEncode(path))});
  }

  Result<> Put(const fs::path& from, const std::string& to) {
    struct stat status{};
    if (::lstat(from.c_str(), &status) != 0) return SystemError("read", from.native());
    if (S_ISDIR(status.st_mode)) {
      TRY(client_.Call({.method = "POST", .url = Url("mkdir", "path=" + PercentEncode(to))}));
    } else if (S_ISREG(status.st_mode)) {
      const UniqueFd file = TRY(Open(from, O_RDONLY));
      const std::string url =
          Url("files/" + PercentEncode(to), fmt::format("mode={:o}", status.st_mode & ACCESSPERMS));
      TRY(client_.Call({.method = "PUT",
                        .url = url,
                        .file = file.get(),
                        .on_file_read = [this](std::size_t size) { progress_.Add(size); }}));
      ++files_;
    } else {
      Skip(from);
    }
    return {};
  }

  Result<> Get(const std::string& from, const Json& entry, const fs::path& to) {
    const bool is_program =
        entry["type"].String() == "file" && entry["mode"].String().find_first_of("1357") == 0;
    return SaveWhole(to, is_program ? 0777 : 0666, [&](int file) -> Result<> {
      TRY(client_.Call(
          {.url = Url("files/" + PercentEncode(from)), .on_body = [&](std::string_view bytes) {
             progress_.Add(bytes.size());
             return WriteAll(file, bytes, to.native());
           }}));
      ++files_;
      return {};
    });
  }

  DaemonClient& client_;
  std::string route_;
  std::string chat_;
  Progress progress_{"Copying", Progress::Start::kQuiet};
  std::uint64_t files_ = 0;
  std::vector<std::string> left_out_;
};

bool IsRemote(const std::string& place) {
  return place.contains(':') && !place.starts_with('/') && !place.starts_with('.');
}

}  // namespace

Result<int> CopyWithWorkspaceCommand(const Settings& settings,
                                     const WorkspaceCommandOptions& options, const Output& output) {
  const std::string& from = options.from;
  const std::string& to = options.to;
  const bool is_upload = IsRemote(to);
  if (is_upload == IsRemote(from)) {
    return Invalid(
        "one of the two must be WORKSPACE:PATH; start a local path that has a colon with ./");
  }
  // Before a workspace is made for it.
  if (is_upload && !Exists(from)) return SystemError("read", from);
  const std::string& remote = is_upload ? to : from;
  const std::string path = remote.substr(remote.find(':') + 1);
  DaemonClient client = TRY(DaemonClient::For(settings, options));
  using enum DaemonClient::IfMissing;
  std::string route =
      TRY(client.RouteOf(remote.substr(0, remote.find(':')), is_upload ? kCreate : kFail));
  Copier copier(client, std::move(route), options.chat);
  TRY(is_upload ? copier.Upload(from, path) : copier.Download(path, to));
  return output.Finish(copier.Summary());
}

}  // namespace sandlot
