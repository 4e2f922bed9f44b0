#include "egress/proxy_link.h"

#include "base/descriptors.h"
#include "base/json_writer.h"
#include "base/message_socket.h"
#include "channel/bridge.h"
#include "egress/proxy.h"

namespace sandlot {
namespace {

// A few more than the proxy serves at once, so that it can refuse those with its own message.
constexpr std::size_t kMostLinked = kMaxRelays + 16;

}  // namespace

class ProxyLink::Connection final : public Operation {
 public:
  Connection(ProxyLink& link, std::function<void()> on_over)
      : link_(link), on_over_(std::move(on_over)) {
    stream_.Listen({.on_note = [this](const Json&) { Begin(); }});
    JsonWriter call;
    call.BeginObject().Member("call", "accept").Member("port", kProxyPort).EndObject();
    link.channel_.Open(stream_, call.TakeJson());
  }

 private:
  void Begin() {
    link_.is_accepting_ = false;
    auto [ours, theirs] = MakeSockets(SOCK_STREAM);
    if (!ours) return End();
    UniqueFd copy = Duplicate(ours);
    const auto end_if_over = [this] {
      if (has_result_ && bridge_->is_over()) End();
    };
    bridge_ = std::make_unique<Bridge>(
        link_.loop_, stream_, std::move(ours), std::move(copy),
        Bridge::Listener{.on_result =
                             [this, end_if_over](const Result<Json>& result) {
                               has_result_ = true;
                               result ? end_if_over() : End();
                             },
                         .on_source_end = end_if_over,
                         .on_source_gone = [this] { stream_.Note(Json::FromTrustedText("{}")); },
                         .on_sink_end = end_if_over});
    link_.take_(std::move(theirs));
    link_.AcceptIfRoom();
  }

  void End() { std::exchange(on_over_, nullptr)(); }

  ProxyLink& link_;
  std::function<void()> on_over_;
  Stream stream_;
  std::unique_ptr<Bridge> bridge_;
  bool has_result_ = false;
};

ProxyLink::ProxyLink(EventLoop& loop, Channel& channel, std::function<void(UniqueFd)> take)
    : loop_(loop), channel_(channel), take_(std::move(take)) {
  AcceptIfRoom();
}

void ProxyLink::AcceptIfRoom() {
  if (connections_.size() >= kMostLinked || std::exchange(is_accepting_, true)) return;
  const auto entry = connections_.emplace(connections_.end());
  *entry = std::make_unique<Connection>(*this, [this, entry] {
    connections_.erase(entry);
    AcceptIfRoom();
  });
}

}  // namespace sandlot
