#include "api/ide/change_notices.h"

#include <climits>

namespace sandlot::ide {
namespace {

constexpr Milliseconds kBatchTime{500};
constexpr std::size_t kMostPaths = 200;
constexpr Seconds kBetweenTriesToWatch{30};
constexpr std::array kPackageDirectories{"node_modules", "site-packages", "__pycache__", ".git"};

std::string_view EditorsKind(std::string_view ours) {
  if (ours == "create") return "create";
  return ours == "delete" ? "remove" : "modify";
}

}  // namespace

ChangeNotices::ChangeNotices(const Sandbox& sandbox, BrowserSocket& socket)
    : sandbox_(sandbox),
      socket_(socket),
      batch_(sandbox.context().loop),
      retry_(sandbox.context().loop) {}

Result<> ChangeNotices::Watch() {
  JsonWriter members;
  members.BeginObject();
  if (leaves_out_packages_) members.Key("exclude").Array(kPackageDirectories);
  watch_ = TRY(sandbox_.Call("watch", members));
  watch_->Listen({.on_note =
                      [this](const Json&) {
                        watch_->Listen(
                            {.on_note = std::bind_front(&ChangeNotices::OnChanges, this),
                             .on_result = std::bind_front(&ChangeNotices::OnWatchEnded, this)});
                        OnWatching();
                      },
                  .on_result = std::bind_front(&ChangeNotices::OnWatchEnded, this)});
  return {};
}

void ChangeNotices::WatchAgain() {
  if (const Result<> watching = Watch(); !watching) socket_.Fail(watching.error());
}

// Also when it has turned out that we cannot watch: the editor then looks for itself, now and then.
void ChangeNotices::OnWatching() {
  if (!std::exchange(is_accepted_, true)) return socket_.Accept();
  has_overflowed_ = true;  // Nobody was watching for a while.
  SendSoon();
}

void ChangeNotices::OnWatchEnded(const Result<Json>& result) {
  if (!Is(result, ErrorKind::kTooLarge) && !Is(result, ErrorKind::kBusy)) {
    return socket_.Fail(result ? Error{"the agent stopped watching", ErrorKind::kWorkspaceFailed}
                               : result.error());
  }
  if (Is(result, ErrorKind::kTooLarge) && !std::exchange(leaves_out_packages_, true))
    return WatchAgain();
  retry_.Start(kBetweenTriesToWatch, [this] { WatchAgain(); });
  OnWatching();
}

void ChangeNotices::OnChanges(const Json& note) {
  if (note["overflow"].text() == "true") has_overflowed_ = true;
  for (auto changes = note["changes"].Items(); auto change = changes.Next();) {
    kinds_.insert(EditorsKind(change->value["kind"].String()));
    std::string path = change->value["path"].String();
    if (path.size() >= PATH_MAX || (paths_.size() == kMostPaths && !paths_.contains(path))) {
      has_overflowed_ = true;
      break;
    }
    paths_.insert(std::move(path));
  }
  if (has_overflowed_ || !paths_.empty()) SendSoon();
}

void ChangeNotices::SendSoon() {
  if (!batch_.pending()) batch_.Start(kBatchTime, [this] { Send(); });
}

void ChangeNotices::Send() {
  if (socket_.is_full() || socket_.is_within_message()) return SendSoon();
  if (kinds_.empty()) kinds_.insert("overflow");
  JsonWriter json;
  json.BeginObject().Member("jsonrpc", "2.0").Member("method", "fs/did_change");
  json.Key("params").BeginObject().Member("seq", ++sequence_);
  json.Key("paths").Array(std::exchange(paths_, {})).Key("kinds").Array(std::exchange(kinds_, {}));
  json.Member("overflow", std::exchange(has_overflowed_, false));
  socket_.Send(WebSocket::Kind::kText, json.EndObject().EndObject().Take());
}

}  // namespace sandlot::ide
