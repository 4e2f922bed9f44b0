// Tells an editor what has changed in the workspace, with the notification fs/did_change. Its watch
// is also how the socket learns that the workspace is up, and that it has stopped.
#pragma once

#include <set>

#include "api/ide/browser_socket.h"
#include "api/ide/sandbox.h"

namespace sandlot::ide {

class ChangeNotices {
 public:
  ChangeNotices(const Sandbox& sandbox, BrowserSocket& socket);

  // Accepts the socket once no change can be missed.
  Result<> Watch();

 private:
  void WatchAgain();
  void OnWatching();
  void OnChanges(const Json& note);
  void OnWatchEnded(const Result<Json>& result);
  void SendSoon();
  void Send();

  const Sandbox& sandbox_;
  BrowserSocket& socket_;
  std::unique_ptr<Stream> watch_;
  bool leaves_out_packages_ = false;
  bool is_accepted_ = false;
  std::set<std::string> paths_;
  std::set<std::string_view> kinds_;
  bool has_overflowed_ = false;
  std::uint64_t sequence_ = 0;
  Timer batch_;
  Timer retry_;
};

}  // namespace sandlot::ide
