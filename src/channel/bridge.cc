#include "channel/bridge.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>

namespace sandlot {
namespace {

// By value, since it may destroy its owner.
void Tell(std::function<void()> callback) {  // NOLINT(performance-unnecessary-value-param)
  if (callback) callback();
}

bool HasHungUp(int socket) {
  pollfd state{.fd = socket, .events = POLLRDHUP};
  return ::poll(&state, 1, 0) == 1 && (state.revents & POLLRDHUP) != 0 &&
         (state.revents & POLLHUP) != 0;
}

}  // namespace

Bridge::Bridge(EventLoop& loop, Stream& stream, UniqueFd source, UniqueFd sink, Listener listener)
    : stream_(stream), listener_(std::move(listener)) {
  if (source) source_.emplace(loop, std::move(source));
  if (sink) sink_.emplace(loop, std::move(sink));
  const auto take = [this](Part part, std::string_view bytes) {
    if (!sink_) return;
    Tell(listener_.on_data);
    has_last_ = has_last_ || part == Part::kEnd;
    unwritten_ += bytes;
    stream_.Pause();
    Write();
  };
  stream.Listen({.on_part = take,
                 .on_note = listener_.on_note,
                 .on_result = listener_.on_result,
                 .on_room = [this] { Read(); }});
  Read();
}

void Bridge::Read() {
  if (!source_ || !stream_.has_room()) return;
  source_->WhenReadable([this, fd = source_->fd()] {
    std::array<char, 65536> buffer;
    const ssize_t size = ::read(fd, buffer.data(), buffer.size());
    if (size > 0) stream_.Send(Part::kData, {buffer.data(), static_cast<std::size_t>(size)});
    if (size > 0 || (size < 0 && errno == EAGAIN)) return Read();
    const bool is_gone = size < 0 || (sink_ && HasHungUp(fd));
    source_.reset();
    if (!is_gone) stream_.Send(Part::kEnd);
    Tell(is_gone ? listener_.on_source_gone : listener_.on_source_end);
  });
}

void Bridge::Write() {
  if (!sink_) return;
  const ssize_t size = ::write(sink_->fd(), unwritten_.data(), unwritten_.size());
  // A reader that has left says so by way of the source.
  unwritten_.erase(0, size < 0 && errno != EAGAIN ? unwritten_.size() : std::max<ssize_t>(size, 0));
  if (!unwritten_.empty()) return sink_->WhenWritable([this] { Write(); });
  stream_.Resume();
  if (!has_last_) return;
  ::shutdown(sink_->fd(), SHUT_WR);
  sink_.reset();
  Tell(listener_.on_sink_end);
}

}  // namespace sandlot
