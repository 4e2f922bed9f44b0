// Joins a stream to descriptors. What `source` gives is sent as data, and its end as the end; data
// that comes goes to `sink`, which is shut at the end. Neither side outruns the other.
#pragma once

#include <optional>

#include "channel/stream.h"

namespace sandlot {

class Bridge final : public Operation {
 public:
  // Each may destroy the bridge.
  struct Listener {
    std::function<void(const Json&)> on_note;
    std::function<void(Result<Json>)> on_result;
    std::function<void()> on_data;         // This one may not.
    std::function<void()> on_source_end;   // In place of the end, a socket's peer may have
    std::function<void()> on_source_gone;  // gone before it was sent ours.
    std::function<void()> on_sink_end;
  };

  // It takes over the stream's handlers. Either descriptor may be empty.
  Bridge(EventLoop& loop, Stream& stream, UniqueFd source, UniqueFd sink, Listener listener);
  ~Bridge() override { stream_.Listen({}); }

  bool is_over() const { return !source_ && !sink_; }

 private:
  void Read();
  void Write();

  Stream& stream_;
  std::optional<Watch> source_;
  std::optional<Watch> sink_;
  Listener listener_;
  std::string unwritten_;
  bool has_last_ = false;
};

}  // namespace sandlot
