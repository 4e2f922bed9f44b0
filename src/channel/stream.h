// One call on a channel: parts in order, in both directions, each direction with its own window, so
// that a slow reader holds up neither memory nor any other call.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "base/event_loop.h"
#include "base/json.h"

namespace sandlot {

class Channel;

// These are the frame types on the wire too; see channel.h.
enum class Part : std::uint8_t {
  kData = 1,
  kErrorData = 2,  // A command's stderr.
  kNote = 3,       // JSON.
  kEnd = 4,        // Of the data that goes this way.
  kResult = 5,     // JSON. This or the next is the last part.
  kFailure = 6,
};

class Stream final : public Operation {
 public:
  // Each may destroy the stream, and none is called from within its functions.
  struct Handlers {
    std::function<void(Part, std::string_view)> on_part;  // Data, error data and the end.
    std::function<void(const Json&)> on_note;
    std::function<void(Result<Json>)> on_result;
    std::function<void()> on_room;
  };

  Stream() = default;
  ~Stream() override;

  void Listen(Handlers handlers) { handlers_ = std::make_shared<Handlers>(std::move(handlers)); }

  // What does not fit the window, or is sent before the stream is open, waits here. So a sender of
  // much should stop when there is no room, until `on_room`.
  void Send(Part part, std::string_view bytes = {});
  void Note(const Json& note) { Send(Part::kNote, note.text()); }
  void Finish(const Result<Json>& result);
  bool has_room() const;

  // While paused, no more than a window's worth of parts arrives.
  void Pause() { is_paused_ = true; }
  void Resume();

  // Ends it on our side, with a call of `on_result`.
  void Abort(Error error);

  // Keeps `guard` for as long as the stream lives.
  void Keep(std::unique_ptr<Operation> guard) { guard_ = std::move(guard); }

 private:
  friend class Channel;

  void Flush();
  void Detach();
  bool Receive(Part part, std::string_view bytes);  // False if the peer broke the protocol.
  void TakeCredit(std::uint64_t bytes);
  void GiveCredit();

  Channel* channel_ = nullptr;
  std::uint32_t id_ = 0;
  std::shared_ptr<Handlers> handlers_ = std::make_shared<Handlers>();
  std::deque<std::pair<Part, std::string>> waiting_;
  std::uint64_t sent_ = 0;  // These two count what has not been credited.
  std::uint64_t received_ = 0;
  bool is_paused_ = false;
  std::unique_ptr<Operation> guard_;
};

}  // namespace sandlot
