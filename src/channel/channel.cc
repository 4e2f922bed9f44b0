#include "channel/channel.h"

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kReadBytes = 256 << 10;
constexpr std::size_t kDeepestRequest = 12;

static_assert(std::endian::native == std::endian::little);
struct Header {
  std::uint32_t stream = 0;
  std::uint32_t type = 0;
  std::uint32_t size = 0;
};

}  // namespace

Channel::Channel(EventLoop& loop, UniqueFd socket, Callback on_closed, Server server)
    : socket_(loop, std::move(socket)),
      on_closed_(std::move(on_closed)),
      server_(std::move(server)) {
  socket_.WhenReadable([this] { Read(); });
}

Channel::~Channel() {
  for (const auto& [id, stream] : streams_) stream->channel_ = nullptr;
}

void Channel::Open(Stream& stream, const Json& request) {
  do {
    stream.id_ = ++last_id_;
  } while (!streams_.emplace(stream.id_, &stream).second);
  stream.channel_ = this;
  Write(stream.id_, kOpen, request.text());
  stream.TakeCredit(0);
}

void Channel::AbortAll(const Error& error) {
  while (!streams_.empty()) streams_.begin()->second->Abort(error);
}

void Channel::Forget(std::uint32_t id) {
  streams_.erase(id);
  if (!server_) Write(id, kClose, {});
}

void Channel::Write(std::uint32_t id, std::uint32_t type, std::string_view bytes) {
  Header header{.stream = id, .type = type, .size = static_cast<std::uint32_t>(bytes.size())};
  std::size_t sent = 0;
  if (output_.empty()) {
    std::array pieces{iovec{&header, sizeof header},
                      iovec{const_cast<char*>(bytes.data()), bytes.size()}};
    sent = std::max<ssize_t>(::writev(outlet().fd(), pieces.data(), pieces.size()), 0);
    if (sent == sizeof header + bytes.size()) return;
    written_ = sent;
    outlet().WhenWritable([this] { WriteRest(); });
  }
  output_.emplace_back(reinterpret_cast<const char*>(&header), sizeof header) += bytes;
}

void Channel::WriteRest() {
  while (!output_.empty()) {
    const std::string& frame = output_.front();
    const ssize_t size = ::write(outlet().fd(), &frame[written_], frame.size() - written_);
    if (size < 0 && errno == EAGAIN) return outlet().WhenWritable([this] { WriteRest(); });
    if (size < 0) return;  // Reading will find that it has closed.
    written_ += size;
    if (written_ < frame.size()) continue;
    output_.pop_front();
    written_ = 0;
  }
}

void Channel::Read() {
  // A handler may destroy the channel, which leaves this the buffer's only owner.
  const std::shared_ptr<std::string> input = input_;
  ssize_t size = 0;
  const std::size_t had = input->size();
  input->resize_and_overwrite(had + kReadBytes, [&](char* bytes, std::size_t) {
    size = ::read(socket_.fd(), bytes + had, kReadBytes);
    return had + std::max<ssize_t>(size, 0);
  });
  bool is_sound = size > 0 || (size < 0 && errno == EAGAIN);
  std::string_view rest = *input;
  for (Header header; is_sound && rest.size() >= sizeof header;) {
    std::memcpy(&header, rest.data(), sizeof header);
    is_sound = header.size <= kLargestFrame;
    if (!is_sound || rest.size() < sizeof header + header.size) break;
    is_sound = Dispatch(header.stream, header.type, rest.substr(sizeof header, header.size));
    if (input.use_count() == 1) return;
    rest.remove_prefix(sizeof header + header.size);
  }
  if (!is_sound) return std::exchange(on_closed_, nullptr)();
  input->erase(0, input->size() - rest.size());
  if (input->empty() && streams_.empty()) input->shrink_to_fit();
  socket_.WhenReadable([this] { Read(); });
}

bool Channel::Dispatch(std::uint32_t id, std::uint32_t type, std::string_view bytes) {
  if (type == kOpen) {
    const Result<Json> request = Json::Parse(std::string(bytes), kDeepestRequest);
    if (!server_ || !request || served_.contains(id)) return false;
    Served& served = served_[id];
    served.stream = std::make_unique<Stream>();
    served.stream->channel_ = this;
    served.stream->id_ = id;
    streams_[id] = served.stream.get();
    served.work = server_(*request, *served.stream);
    return true;
  }
  if (type == kClose) return served_.erase(id) == 1;
  const auto found = streams_.find(id);
  if (found == streams_.end()) return true;  // It crossed our closing.
  if (type == kCredit) {
    found->second->TakeCredit(ParseNumber<std::uint64_t>(bytes).value_or(0));
    return true;
  }
  return type >= std::to_underlying(Part::kData) && type <= std::to_underlying(Part::kFailure) &&
         found->second->Receive(static_cast<Part>(type), bytes);
}

}  // namespace sandlot
