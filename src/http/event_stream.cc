#include "http/event_stream.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_writer.h"

namespace sandlot {

EventStream::EventStream() { body_->heartbeat = ":\n\n"; }

void EventStream::Send(std::string_view name, std::string json, bool is_last) const {
  // JSON keeps the line breaks that it was sent with, and an event's data is one line.
  std::ranges::replace_if(json, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  body_->Append(fmt::format("event: {}\ndata: {}\n\n", name, json), is_last);
}

void EventStream::SendText(std::string_view name, std::string_view text) const {
  if (!text.empty()) Send(name, JsonWriter().BeginObject().Member("text", text).EndObject().Take());
}

HttpResponse EventStream::Response() const {
  return {.headers = {{"Cache-Control", "no-store"}, {"X-Accel-Buffering", "no"}},
          .content_type = "text/event-stream; charset=utf-8",
          .live = body_};
}

}  // namespace sandlot
