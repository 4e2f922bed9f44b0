// Server-sent events whose data is JSON. Copies share the stream.
#pragma once

#include "http/message.h"

namespace sandlot {

class EventStream {
 public:
  EventStream();

  void Send(std::string_view name, std::string json, bool is_last = false) const;

  // As {"text"}, unless it is empty.
  void SendText(std::string_view name, std::string_view text) const;

  HttpResponse Response() const;
  LiveBody& body() const { return *body_; }

 private:
  std::shared_ptr<LiveBody> body_ = std::make_shared<LiveBody>();
};

}  // namespace sandlot
