// Calls between replicas, as streams on one channel for each pair. A caller proves that it has the
// vault's key; the traffic is not encrypted.
#pragma once

#include <list>
#include <map>
#include <optional>

#include "channel/channel.h"

namespace sandlot {

struct Peer {
  std::string id;
  std::string address;  // A number, a space and the port.
};

class Peers {
 public:
  // It finishes the stream, or fails.
  using Handler = std::function<Result<std::unique_ptr<Operation>>(const Json& arguments, Stream&)>;

  // `own_id` may change.
  Peers(EventLoop& loop, UniqueFd listener, std::string key, const std::string& own_id);
  ~Peers();

  void Serve(const std::string& name, Handler handler) { handlers_[name] = std::move(handler); }

  // Nothing arrives before this returns.
  Result<std::unique_ptr<Stream>> Call(const Peer& peer, std::string_view name,
                                       const Json& arguments);

  // Fails the calls to that one, which may never answer.
  void Drop(const std::string& id);

  bool idle() const { return *serving_ == 0; }

 private:
  struct Caller;

  void Accept();
  std::unique_ptr<Operation> Answer(Caller& caller, const Json& request, Stream& stream);

  EventLoop& loop_;
  std::string key_;
  const std::string& own_id_;
  Watch listener_;
  Timer retry_;
  std::map<std::string, Handler> handlers_;
  std::shared_ptr<std::size_t> serving_ = std::make_shared<std::size_t>(0);
  std::size_t strangers_ = 0;
  std::list<Caller> callers_;
  std::map<std::string, std::unique_ptr<Channel>> links_;  // By id.
};

// Serves `served` with `call`, part for part, and lets neither side outrun the other.
std::unique_ptr<Operation> Splice(Stream& served, std::unique_ptr<Stream> call);

}  // namespace sandlot
