#include "api/native/agent_calls.h"

#include "base/text.h"
#include "http/download.h"
#include "http/event_stream.h"

namespace sandlot {
namespace {

constexpr std::size_t kDeepestBody = 8;

// Responding may destroy either of these two, so it comes last.
class FileRelay final : public Operation {
 public:
  FileRelay(std::unique_ptr<Stream> stream, HttpRequest request, std::string name, Respond respond)
      : stream_(std::move(stream)),
        request_(std::move(request)),
        name_(std::move(name)),
        respond_(std::move(respond)) {
    stream_->Listen(
        {.on_note = [this](const Json& file) { std::exchange(respond_, nullptr)(Begin(file)); },
         .on_result =
             [this](const Result<Json>& result) {
               std::exchange(respond_, nullptr)(
                   std::unexpected(result ? Error{"the agent sent no file"} : result.error()));
             }});
  }

 private:
  HttpResponse Begin(const Json& file) {
    Download download{.name = name_,
                      .version = PercentEncode(file["version"].String().substr(0, 100))};
    download.whole.size = ParseNumber<std::uint64_t>(file["size"].text()).value_or(0);
    HttpResponse response = DownloadResponse(request_, std::move(download));
    stream_->Listen({});
    if (response.file.size == 0 || request_.method == "HEAD") return response;
    const FileBody range = std::exchange(response.file, {});
    body_->size = left_ = range.size;
    body_->on_room = [this] { stream_->Resume(); };
    stream_->Listen(
        {.on_part = [this](Part, std::string_view bytes) { Pass(bytes.substr(0, left_)); },
         .on_result =
             [this](const Result<Json>&) {
               if (left_ > 0) body_->Break();
             }});
    JsonWriter json;
    stream_->Note(json.BeginObject()
                      .Member("offset", range.offset)
                      .Member("size", range.size)
                      .EndObject()
                      .TakeJson());
    response.live = body_;
    return response;
  }

  void Pass(std::string_view bytes) {
    left_ -= bytes.size();
    body_->Append(bytes, left_ == 0);
    if (body_->is_full()) stream_->Pause();
  }

  std::unique_ptr<Stream> stream_;
  HttpRequest request_;
  std::string name_;
  Respond respond_;
  std::shared_ptr<LiveBody> body_ = std::make_shared<LiveBody>();
  std::uint64_t left_ = 0;
};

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

void RespondWithResult(Stream& stream, Respond respond) {
  const auto write = [](const Json& result) { return std::string(result.text()); };
  auto answer = std::make_shared<std::move_only_function<void(Result<Json>)>>(
      Answering<Json>(std::move(respond), write));
  stream.Listen({.on_result = [answer](Result<Json> result) { (*answer)(std::move(result)); }});
}

Handler PlainCall(const Door& door, std::string_view name, std::string captured) {
  return [&door, name, captured = std::move(captured)](HttpRequest request,
                                                       Respond respond) -> Handled {
    const TextMembers more =
        captured.empty() ? TextMembers() : TextMembers{{captured, request.captures[1]}};
    const Json body = TRY(TakeJsonBody(request));
    std::unique_ptr<Stream> stream = TRY(OpenCall(door, request, name, body, more));
    RespondWithResult(*stream, std::move(respond));
    return stream;
  };
}

Handled RespondWithFile(std::unique_ptr<Stream> stream, HttpRequest request, std::string name,
                        Respond respond) {
  return std::make_unique<FileRelay>(std::move(stream), std::move(request), std::move(name),
                                     std::move(respond));
}

Handled RespondWithEvents(std::unique_ptr<Stream> stream, bool is_endless, Respond respond) {
  return std::make_unique<EventRelay>(std::move(stream), is_endless, std::move(respond));
}

}  // namespace sandlot
