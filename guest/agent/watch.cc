#include "agent/watch.h"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/inotify.h>

#include <cstring>

#include "agent/walk.h"
#include "base/descriptors.h"

namespace sandlot::agent {
namespace {

constexpr std::size_t kMostDirectories = 20'000;
constexpr std::size_t kMostChanges = 1000;
constexpr Milliseconds kBatchTime{50};

struct WatchedTree {
  using Found = std::function<void(const std::string& path)>;

  // Each directory is watched before it is listed, so that nothing falls between the two.
  Result<> Add(UniqueFd top, const std::string& path, const Found& on_found) {
    TRY(AddOne(top, path));
    TRY(Walk(std::move(top), path, options, [&](const Visit& entry) -> Result<bool> {
      on_found(entry.path);
      if (entry.type == DT_DIR) TRY(AddOne(OpenSubdirectory(entry.parent, entry.name), entry.path));
      return true;
    }));
    return {};
  }

  Result<> AddOne(const UniqueFd& directory, const std::string& path) {
    if (!directory) return {};
    constexpr std::uint32_t kEvents = IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_EXCL_UNLINK;
    const int number =
        ::inotify_add_watch(inotify.get(), ProcPath(directory.get()).c_str(), kEvents);
    if (number >= 0) {
      Forget(number);  // It may have been watched under another name.
      paths[number] = path;
      by_path.emplace(path + "/", number);
    }
    if (number >= 0 && paths.size() <= kMostDirectories) return {};
    return Fail(
        fmt::format("a watch covers at most {} directories; exclude some", kMostDirectories),
        ErrorKind::kTooLarge);
  }

  void Remove(const std::string& top) {
    const std::string prefix = top + "/";
    for (auto next = by_path.lower_bound({prefix, 0});
         next != by_path.end() && next->first.starts_with(prefix);) {
      const int number = (next++)->second;
      ::inotify_rm_watch(inotify.get(), number);
      Forget(number);
    }
  }

  void Forget(int number) {
    if (const auto known = paths.extract(number)) by_path.erase({known.mapped() + "/", number});
  }

  UniqueFd inotify;
  WalkOptions options;
  std::map<int, std::string> paths;
  // The same, each with a slash, so that all that is beneath one sorts right after it.
  std::set<std::pair<std::string, int>> by_path;
};

Result<WatchedTree> WatchTree(const FileRequest& request, User user) {
  ActAs(user);
  WatchedTree tree{UniqueFd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)), WalkOptionsOf(request)};
  if (!tree.inotify) return Fail("the workspace has too many watches", ErrorKind::kBusy);
  TRY(tree.Add(TRY(OpenDirectory(request.Path())), request.Path(), [](const std::string&) {}));
  return tree;
}

class Watching final : public Operation {
 public:
  Watching(Agent& agent, const FileRequest& request, Stream& stream)
      : stream_(stream), batch_(agent.loop) {
    setting_up_ = agent.workers.Run(
        std::bind_front(WatchTree, request, agent.user), [this, &agent](Result<WatchedTree> tree) {
          if (!tree) return stream_.Finish(std::unexpected(tree.error()));
          tree_ = *std::move(tree);
          events_ = std::make_unique<Watch>(agent.loop, Duplicate(tree_.inotify));
          stream_.Note(EmptyObject());
          Read();
        });
  }

 private:
  void Read() {
    std::array<char, 16384> buffer;
    const ssize_t size = ::read(events_->fd(), buffer.data(), buffer.size());
    for (ssize_t at = 0; at < size;) {
      inotify_event event{};
      std::memcpy(&event, &buffer.at(at), sizeof event);
      const Result<> taken = Take(event, event.len > 0 ? &buffer.at(at + sizeof event) : "");
      if (!taken) {
        batch_.Cancel();
        return stream_.Finish(std::unexpected(taken.error()));
      }
      at += static_cast<ssize_t>(sizeof event + event.len);
    }
    events_->WhenReadable([this] { Read(); });
  }

  Result<> Take(const inotify_event& event, const std::string& name) {
    if ((event.mask & IN_Q_OVERFLOW) != 0) {
      has_overflowed_ = true;
      SendSoon();
    }
    if ((event.mask & IN_IGNORED) != 0) tree_.Forget(event.wd);
    const auto directory = tree_.paths.find(event.wd);
    if (directory == tree_.paths.end() || name.empty() || name.starts_with(kDraftPrefix) ||
        tree_.options.excluded.contains(name)) {
      return {};
    }
    const std::string path = JoinPath(directory->second, name);
    const bool is_directory = (event.mask & IN_ISDIR) != 0;
    if ((event.mask & (IN_CREATE | IN_MOVED_TO)) == 0) {
      Note((event.mask & IN_MODIFY) != 0 ? "modify" : "delete", path);
      if (is_directory && (event.mask & IN_MOVED_FROM) != 0) tree_.Remove(path);
      return {};
    }
    Note("create", path);
    if (!is_directory) return {};
    const Result<Entry> entry = FindEntry(path);
    if (!entry) return {};
    return tree_.Add(OpenSubdirectory(entry->parent.get(), name), path,
                     [this](const std::string& found) { Note("create", found); });
  }

  void Note(std::string_view kind, const std::string& path) {
    if (changes_.size() == kMostChanges && !changes_.contains(path)) {
      has_overflowed_ = true;
    } else if (kind != "modify" || !changes_.contains(path)) {
      changes_[path] = kind;
    }
    SendSoon();
  }

  void SendSoon() {
    if (batch_.pending()) return;
    batch_.Start(kBatchTime, [this] {
      if (!stream_.has_room()) return SendSoon();
      JsonWriter json;
      json.BeginObject().Key("changes").BeginArray();
      for (const auto& [path, kind] : std::exchange(changes_, {})) {
        json.BeginObject().Member("kind", kind).Member("path", ToUtf8(path)).EndObject();
      }
      json.EndArray().Member("overflow", std::exchange(has_overflowed_, false));
      stream_.Note(json.EndObject().TakeJson());
    });
  }

  Stream& stream_;
  WatchedTree tree_;
  std::unique_ptr<Watch> events_;
  std::map<std::string, std::string_view> changes_;  // The last one of each path.
  bool has_overflowed_ = false;
  Timer batch_;
  std::unique_ptr<Operation> setting_up_;
};

}  // namespace

Call WatchCall(Agent& agent, const Json& request, Stream& stream) {
  return std::make_unique<Watching>(agent, FileRequestOf(agent, request), stream);
}

}  // namespace sandlot::agent
