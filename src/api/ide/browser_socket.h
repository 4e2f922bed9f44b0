// A browser's WebSocket, from the request for it to its end. It bounds what is held in both
// directions, and owns the session that gives the messages their meaning.
#pragma once

#include "api/ide/context.h"
#include "http/websocket.h"

namespace sandlot::ide {

struct Message {
  WebSocket::Kind kind = WebSocket::Kind::kText;
  std::string bytes;
  std::shared_ptr<Allowance> allowance;
};

class Session : public Operation {
 public:
  virtual void OnMessage(Message message) = 0;
  virtual void OnRoom() = 0;

  // The browser has closed its side. Call Close once what it sent is done.
  virtual void OnGoodbye() = 0;
};

class BrowserSocket {
 public:
  // `acceptance` is from AcceptWebSocket.
  BrowserSocket(ProxyContext& context, HttpResponse acceptance, Respond respond);

  void Serve(std::unique_ptr<Session> session, std::uint64_t largest_message);

  // Either may destroy this, so it comes last. A failure before the first acceptance is the
  // request's answer, and a later one closes the socket.
  void Accept();
  void Fail(const Error& error);

  void Send(WebSocket::Kind kind, std::string_view piece, bool is_last = true);
  bool is_full() const { return body_->is_full(); }  // Then wait for OnRoom.
  bool is_within_message() const { return frames_.is_within_message(); }

  void TakeInput(bool wanted);

  // The session is destroyed soon after, and hears nothing meanwhile.
  void Close(WebSocket::Reason reason = WebSocket::Reason::kNormal, std::string_view text = {});
  bool is_open() const { return !respond_ && !is_closing_; }

 private:
  void OnInput(std::string_view bytes);
  void OnPiece(std::string_view piece);
  void OnMessageEnd(WebSocket::Kind kind);
  void End();

  ProxyContext& context_;
  HttpResponse acceptance_;
  Respond respond_;
  std::shared_ptr<LiveBody> body_ = std::make_shared<LiveBody>();
  WebSocket frames_;
  std::uint64_t largest_message_ = 0;
  Message incoming_;
  Timer arriving_;
  bool has_said_goodbye_ = false;
  bool is_closing_ = false;
  Timer closing_;
  std::unique_ptr<Session> session_;  // Last, since it uses the rest.
};

}  // namespace sandlot::ide
