// Brings a container's connections to the proxy's port over its channel.
#pragma once

#include <list>

#include "channel/channel.h"

namespace sandlot {

class ProxyLink {
 public:
  // `take` gets a socket for each.
  ProxyLink(EventLoop& loop, Channel& channel, std::function<void(UniqueFd)> take);

 private:
  class Connection;

  void AcceptIfRoom();

  EventLoop& loop_;
  Channel& channel_;
  std::function<void(UniqueFd)> take_;
  bool is_accepting_ = false;
  std::list<std::unique_ptr<Operation>> connections_;
};

}  // namespace sandlot
