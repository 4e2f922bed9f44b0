#include "channel/stream.h"

#include <algorithm>

#include "base/text.h"
#include "channel/channel.h"

namespace sandlot {
namespace {

// A part may be sent while less than this is outstanding.
constexpr std::uint64_t kWindow = 1 << 20;
constexpr std::size_t kLargestData = 256 << 10;
constexpr std::size_t kDeepestJson = 16;

// So that empty parts are not free.
std::uint64_t CostOf(std::string_view bytes) { return bytes.size() + 64; }

// The guest chooses neither our statuses for keys nor what our log calls an error.
Error ParseFailure(std::string_view bytes, bool is_trusted) {
  using enum ErrorKind;
  const std::string_view name = bytes.substr(0, bytes.find(' '));
  Error error{Abbreviate(ToUtf8(Trim(bytes.substr(name.size()))), 2000), kWorkspaceFailed};
  if (is_trusted) return {error.message, FindErrorKind(name)};
  for (const ErrorKind kind : {kInvalidRequest, kNotFound, kTooLarge, kUnsupported, kBusy,
                               kForbidden, kConflict, kStorageFull}) {
    if (NameOf(kind) == name) error.kind = kind;
  }
  if (error.kind == kStorageFull) error.kind = kWorkspaceFull;
  return error;
}

}  // namespace

Stream::~Stream() { Detach(); }

void Stream::Detach() {
  if (channel_ != nullptr) std::exchange(channel_, nullptr)->Forget(id_);
}

bool Stream::has_room() const { return channel_ != nullptr && waiting_.empty() && sent_ < kWindow; }

void Stream::Send(Part part, std::string_view bytes) {
  const bool is_data = part == Part::kData || part == Part::kErrorData;
  do {
    const std::string_view piece = bytes.substr(0, is_data ? kLargestData : bytes.size());
    bytes.remove_prefix(piece.size());
    if (has_room()) {
      sent_ += CostOf(piece);
      channel_->Write(id_, std::to_underlying(part), piece);
    } else {
      waiting_.emplace_back(part, piece);
    }
  } while (!bytes.empty());
}

void Stream::Finish(const Result<Json>& result) {
  if (result && result->text().size() <= Channel::kLargestFrame) {
    return Send(Part::kResult, result->text());
  }
  const Error error =
      result ? Error{"the answer is too large", ErrorKind::kTooLarge} : result.error();
  Send(Part::kFailure, std::string(NameOf(error.kind)) + " " + error.message);
}

void Stream::Flush() {
  for (; !waiting_.empty() && sent_ < kWindow; waiting_.pop_front()) {
    const auto& [part, bytes] = waiting_.front();
    sent_ += CostOf(bytes);
    channel_->Write(id_, std::to_underlying(part), bytes);
  }
}

void Stream::TakeCredit(std::uint64_t bytes) {
  sent_ -= std::min(sent_, bytes);
  Flush();
  if (const auto handlers = handlers_; has_room() && handlers->on_room) handlers->on_room();
}

void Stream::GiveCredit() {
  if (channel_ == nullptr || is_paused_ || received_ < kWindow / 4) return;
  channel_->Write(id_, Channel::kCredit, std::to_string(std::exchange(received_, 0)));
}

void Stream::Resume() {
  is_paused_ = false;
  GiveCredit();
}

void Stream::Abort(Error error) {
  Detach();
  const auto handlers = std::exchange(handlers_, std::make_shared<Handlers>());
  if (handlers->on_result) handlers->on_result(std::unexpected(std::move(error)));
}

bool Stream::Receive(Part part, std::string_view bytes) {
  if (received_ >= kWindow) return false;
  received_ += CostOf(bytes);
  GiveCredit();
  const auto handlers = handlers_;
  if (part == Part::kFailure) {
    Abort(ParseFailure(bytes, channel_->is_trusted_));
  } else if (part == Part::kNote || part == Part::kResult) {
    const Result<Json> json = Json::Parse(std::string(bytes), kDeepestJson);
    if (!json || !json->is(Json::Kind::kObject)) return false;
    if (part == Part::kNote && handlers->on_note) handlers->on_note(*json);
    if (part == Part::kNote) return true;
    Detach();
    if (handlers->on_result) handlers->on_result(*json);
  } else if (handlers->on_part) {
    handlers->on_part(part, bytes);
  }
  return true;
}

}  // namespace sandlot
