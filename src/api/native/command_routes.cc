#include <algorithm>

#include "api/native/agent_calls.h"
#include "base/text.h"
#include "http/websocket.h"

namespace sandlot {
namespace {

Handled Exec(const Door& door, HttpRequest request, Respond respond) {
  TRY(ParseParameters(request, {}));
  const Json body = TRY(TakeJsonBody(request));
  std::unique_ptr<Stream> stream = TRY(OpenCall(door, request, "exec", body));
  if (const Json input = body["stdin"]; input.is(Json::Kind::kString)) {
    stream->Send(Part::kData, input.String());
    stream->Send(Part::kEnd);
  }
  if (body["stream"].text() == "true")
    return RespondWithEvents(std::move(stream), /*is_endless=*/false, std::move(respond));
  return RespondWithResult(std::move(stream), std::move(respond));
}

Handled Follow(const Door& door, const HttpRequest& request, Respond respond) {
  return RespondWithEvents(
      TRY(OpenCall(door, request, "follow", {}, {{"id", request.captures[1]}})),
      /*is_endless=*/true, std::move(respond));
}

Handled ReadLog(const Door& door, const std::string& which, HttpRequest request, Respond respond) {
  const std::string id = request.captures[1];
  std::unique_ptr<Stream> stream = TRY(
      OpenCall(door, request, "log", {}, {{"id", id}, {"stderr", which == "stderr" ? "1" : "0"}}));
  return RespondWithFile(std::move(stream), std::move(request), {.name = id + "." + which},
                         std::move(respond));
}

class Terminal final : public Operation {
 public:
  Terminal(std::unique_ptr<Stream> stream, HttpResponse acceptance, Respond respond)
      : stream_(std::move(stream)),
        acceptance_(std::move(acceptance)),
        respond_(std::move(respond)) {
    acceptance_.live = body_;
    body_->heartbeat = kWebSocketPing;
    body_->is_endless = true;
    body_->on_room = [this] { stream_->Resume(); };
    body_->on_input = [this](std::string_view bytes) {
      if (!socket_.Receive(bytes)) body_->Append({}, /*is_last=*/true);
      Throttle();
    };
    stream_->Listen({.on_part = std::bind_front(&Terminal::OnOutput, this),
                     .on_note =
                         [this](const Json&) {
                           if (respond_) std::exchange(respond_, nullptr)(std::move(acceptance_));
                         },
                     .on_result = std::bind_front(&Terminal::OnResult, this),
                     .on_room = [this] { Throttle(); }});
  }

 private:
  void Throttle() { body_->TakeInput(stream_->has_room()); }

  void OnMessage(WebSocket::Kind kind, std::string_view message) {
    const bool may_be_control = kind == WebSocket::Kind::kText && message.starts_with('{');
    const Json control =
        may_be_control ? Json::Parse(std::string(message), 1).value_or(Json()) : Json();
    control["type"].String() == "resize" ? stream_->Note(control)
                                         : stream_->Send(Part::kData, message);
  }

  void OnOutput(Part /*part*/, std::string_view bytes) {
    socket_.Send(WebSocket::Kind::kBinary, bytes);
    if (body_->is_full()) stream_->Pause();
  }

  void OnResult(const Result<Json>& result) {
    if (respond_)
      return std::exchange(respond_, nullptr)(
          std::unexpected(result ? Error{"the agent opened no terminal"} : result.error()));
    JsonWriter json;
    json.BeginObject().Member("type", result ? "exit" : "error");
    result ? json.Member("exit_code", (*result)["exit_code"])
           : json.Splice(Json::FromTrustedText(ErrorResponse(result.error()).body));
    socket_.Send(WebSocket::Kind::kText, json.EndObject().Take());
    socket_.Close();
    body_->Append({}, /*is_last=*/true);
  }

  std::unique_ptr<Stream> stream_;
  HttpResponse acceptance_;
  Respond respond_;
  std::shared_ptr<LiveBody> body_ = std::make_shared<LiveBody>();
  WebSocket socket_{WebSocket::Role::kServer,
                    {.write = [this](std::string_view bytes) { body_->Append(bytes); },
                     .on_message = std::bind_front(&Terminal::OnMessage, this)}};
};

Handled OpenTerminal(const Door& door, const HttpRequest& request, Respond respond) {
  HttpResponse acceptance = TRY(AcceptWebSocket(request));
  if (std::ranges::count(OfferedProtocols(request), "sandlot") > 0)
    acceptance.headers.emplace_back("Sec-WebSocket-Protocol", "sandlot");
  return std::make_unique<Terminal>(TRY(OpenCall(door, request, "terminal")), std::move(acceptance),
                                    std::move(respond));
}

}  // namespace

void AddCommandRoutes(const Door& door) {
  const std::string workspace = "/v1/workspaces/{}";
  const std::string command = workspace + "/commands/{}";
  door.Add("POST", workspace + "/exec", std::bind_front(Exec, std::cref(door)));
  door.Add("GET", workspace + "/commands", PlainCall(door, "commands"));
  door.Add("GET", command, PlainCall(door, "command", "id"));
  door.Add("POST", command + "/kill", PlainCall(door, "kill", "id"));
  door.Add("GET", command + "/events", std::bind_front(Follow, std::cref(door)));
  door.Add("GET", command + "/stdout", std::bind_front(ReadLog, std::cref(door), "stdout"));
  door.Add("GET", command + "/stderr", std::bind_front(ReadLog, std::cref(door), "stderr"));
  door.Add("DELETE", workspace + "/shells/{}", PlainCall(door, "forget_shell", "shell"));
  door.Add("GET", workspace + "/terminal", std::bind_front(OpenTerminal, std::cref(door)));
}

}  // namespace sandlot
