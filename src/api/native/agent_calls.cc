#include "api/native/agent_calls.h"

#include "base/text.h"
#include "http/event_stream.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

constexpr std::size_t kDeepestBody = 8;

// Responding may destroy this, so it comes last.
class EventRelay final : public Operation {
 public:
  EventRelay(std::unique_ptr<Stream> stream, bool is_endless, Respond respond)
      : stream_(std::move(stream)), respond_(std::move(respond)) {
    events_.body().is_endless = is_endless;
    events_.body().on_room = [this] { stream_->Resume(); };
    stream_->Listen({.on_part = std::bind_front(&EventRelay::OnOutput, this),
                     .on_note = std::bind_front(&EventRelay::OnNote, this),
                     .on_result = std::bind_front(&EventRelay::OnResult, this)});
  }

 private:
  void OnNote(const Json& note) {
    events_.Send(respond_ ? "start" : "change", std::string(note.text()));
    if (events_.body().is_full()) stream_->Pause();
    if (respond_) std::exchange(respond_, nullptr)(events_.Response());
  }

  void OnOutput(Part part, std::string_view bytes) {
    const bool is_error = part == Part::kErrorData;
    std::string& text = is_error ? stderr_ : stdout_;
    text += bytes;
    const std::size_t whole = SizeOfWholeCharacters(text);
    events_.SendText(is_error ? "stderr" : "stdout",
                     ToUtf8(std::string_view(text).substr(0, whole)));
    text.erase(0, whole);
    if (events_.body().is_full()) stream_->Pause();
  }

  void OnResult(const Result<Json>& result) {
    if (respond_ && !result)
      return std::exchange(respond_, nullptr)(std::unexpected(result.error()));
    events_.SendText("stdout", ToUtf8(stdout_));
    events_.SendText("stderr", ToUtf8(stderr_));
    events_.Send(result ? "result" : "error",
                 result ? std::string(result->text()) : ErrorResponse(result.error()).body,
                 /*is_last=*/true);
    if (respond_) std::exchange(respond_, nullptr)(events_.Response());
  }

  std::unique_ptr<Stream> stream_;
  Respond respond_;
  EventStream events_;
  std::string stdout_;  // These two hold the start of a character.
  std::string stderr_;
};

}  // namespace

Result<Json> TakeJsonBody(HttpRequest& request) {
  if (Trim(request.body).empty()) return Json();
  Result<Json> body = Json::Parse(std::move(request.body), kDeepestBody);
  return body ? body : Invalid("the body is not valid JSON: " + body.error().message);
}

Result<std::unique_ptr<Stream>> OpenCall(const Door& door, const HttpRequest& request,
                                         std::string_view name, const Json& body,
                                         const TextMembers& more) {
  TextMembers as_text = request.Query();
  as_text.insert(as_text.end(), more.begin(), more.end());
  const Json call = TRY(MakeCall(door.workspaces().context().options, name, body, as_text));
  return door.workspaces().Call(ProjectOf(request), request.captures[0], call);
}

std::unique_ptr<Operation> RespondWithResult(std::unique_ptr<Stream> stream, Respond respond) {
  const auto write = [](const Json& result) { return std::string(result.text()); };
  return AwaitResult(std::move(stream), Answering<Json>(std::move(respond), write));
}

Handler PlainCall(const Door& door, std::string_view name, std::string captured) {
  return [&door, name, captured = std::move(captured)](HttpRequest request,
                                                       Respond respond) -> Handled {
    const TextMembers more =
        captured.empty() ? TextMembers() : TextMembers{{captured, request.captures[1]}};
    const Json body = TRY(TakeJsonBody(request));
    std::unique_ptr<Stream> stream = TRY(OpenCall(door, request, name, body, more));
    return RespondWithResult(std::move(stream), std::move(respond));
  };
}

Handled RespondWithEvents(std::unique_ptr<Stream> stream, bool is_endless, Respond respond) {
  return std::make_unique<EventRelay>(std::move(stream), is_endless, std::move(respond));
}

}  // namespace sandlot
