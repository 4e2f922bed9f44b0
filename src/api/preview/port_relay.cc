#include "api/preview/port_relay.h"

#include <fmt/core.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "http/request_parser.h"

namespace sandlot {
namespace {

constexpr unsigned kSwitchingProtocols = 101;

bool IsAmong(std::string_view names, const std::string& name) {
  return names.contains(" " + AsciiLower(name) + " ");
}

constexpr std::string_view kHopByHop =
    " connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding "
    "upgrade ";

bool IsWebSocket(const HttpRequest& request) {
  return AsciiLower(request.Header("upgrade")) == "websocket";
}

// Development servers take only their own name for a host and an origin.
std::string HeadFor(const HttpRequest& request, const PortTarget& target) {
  const std::string host = fmt::format("localhost:{}", target.port);
  std::string head =
      fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nX-Forwarded-Prefix: {}\r\n", request.method,
                  request.target.substr(target.prefix.size()), host, target.prefix);
  for (const auto& [name, value] : request.headers) {
    if (IsAmong(kHopByHop, name) ||
        IsAmong(" host expect x-forwarded-prefix x-forwarded-host ", name))
      continue;
    if (target.hides_credentials && IsAmong(" authorization cookie ", name)) continue;
    const bool is_own_origin =
        IsAmong(" origin ", name) && value.ends_with(fmt::format("//{}", request.Header("host")));
    head += fmt::format("{}: {}\r\n", name, is_own_origin ? "http://" + host : value);
  }
  if (!request.Header("transfer-encoding").empty()) head += "Transfer-Encoding: chunked\r\n";
  return head + (IsWebSocket(request) ? "Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
                                      : "Connection: close\r\n\r\n");
}

// All previews share an origin, so what a server sets is kept to its own prefix.
HttpHeaders HeadersFor(const HttpHeaders& given, const PortTarget& target) {
  HttpHeaders headers;
  for (auto [name, value] : given) {
    if (IsAmong(kHopByHop, name) ||
        IsAmong(" content-length service-worker-allowed clear-site-data strict-transport-security "
                "alt-svc referrer-policy ",
                name)) {
      continue;
    }
    if (IsAmong(" set-cookie ", name) && target.hides_credentials) continue;
    if (IsAmong(" set-cookie ", name)) value += fmt::format("; Path={}/", target.prefix);
    if (IsAmong(" location ", name)) {
      if (const std::string own = fmt::format("http://localhost:{}/", target.port);
          value.starts_with(own))
        value.erase(0, own.size() - 1);
      if (value.starts_with('/') && !value.starts_with("//") && !value.starts_with(target.prefix))
        value.insert(0, target.prefix);
    }
    headers.emplace_back(std::move(name), std::move(value));
  }
  headers.emplace_back("Referrer-Policy", "same-origin");
  return headers;
}

class PortRelay final : public BodySink {
 public:
  PortRelay(std::unique_ptr<Stream> stream, const HttpRequest& head, PortTarget target)
      : stream_(std::move(stream)),
        target_(std::move(target)),
        is_head_(head.method == "HEAD"),
        is_chunked_(!head.Header("transfer-encoding").empty()),
        may_upgrade_(IsWebSocket(head)) {
    stream_->Listen({.on_part =
                         [this](Part, std::string_view bytes) {
                           input_ += bytes;
                           Advance();
                         },
                     .on_result =
                         [this](const Result<Json>& result) {
                           ending_ = result ? Result<>() : std::unexpected(result.error());
                           Wake();
                           Advance();
                         },
                     .on_room = [this] { Wake(); }});
    stream_->Pause();
    stream_->Send(Part::kData, HeadFor(head, target_));
  }

  Result<> Write(std::string_view bytes) override {
    if (ending_ && input_.empty()) TRY(*ending_);
    if (!ending_ && !bytes.empty())
      stream_->Send(Part::kData,
                    is_chunked_ ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : bytes);
    return {};
  }
  bool is_full() const override { return !ending_ && !stream_->has_room(); }

  void AwaitAnswer(Respond respond) {
    if (is_chunked_) stream_->Send(Part::kData, "0\r\n\r\n");
    on_room = nullptr;
    respond_ = std::move(respond);
    stream_->Resume();
    Advance();
  }

 private:
  void Wake() {
    if (on_room) std::exchange(on_room, nullptr)();
    if (is_upgraded_) body_->TakeInput(stream_->has_room());
  }

  // Responding may destroy this, so it comes last.
  void Advance() {
    if (body_) return PassBody();
    if (!respond_) return;
    Result<bool> has_head = ReadHead();
    if (has_head && !*has_head) {
      if (!ending_) return;
      has_head =
          std::unexpected(*ending_ ? Error{"it closed without an answer"} : ending_->error());
    }
    if (!has_head) {
      return std::exchange(respond_, nullptr)(
          Fail(fmt::format("port {}: {}", target_.port, has_head.error().message),
               ending_ && !*ending_ ? ending_->error().kind : ErrorKind::kWorkspaceFailed));
    }
    std::exchange(respond_, nullptr)(Begin());
  }

  Result<bool> ReadHead() {
    for (;; parser_ = std::make_unique<ResponseParser>(is_head_)) {
      TRY(parser_->Consume(input_));
      if (!parser_->has_head()) return false;
      const unsigned status = parser_->response().status;
      if (status == kSwitchingProtocols && !may_upgrade_)
        return Fail("it switched protocols unasked");
      if (status >= 200 || status == kSwitchingProtocols) return true;
    }
  }

  HttpResponse Begin() {
    const unsigned status = parser_->response().status;
    is_upgraded_ = status == kSwitchingProtocols;
    body_ = std::make_shared<LiveBody>();
    body_->size = parser_->content_length();
    body_->is_endless = !body_->size;
    body_->on_room = [this] { stream_->Resume(); };
    body_->on_input = [this](std::string_view bytes) {
      stream_->Send(Part::kData, bytes);
      Wake();
    };
    HttpResponse response{.status = status,
                          .headers = HeadersFor(parser_->response().headers, target_),
                          .content_type = ""};
    if (is_upgraded_) response.headers.emplace_back("Upgrade", "websocket");
    if (status != 204 && status != 304) response.live = body_;
    PassBody();
    return response;
  }

  void PassBody() {
    if (body_->ended) return;
    const bool is_sound = is_upgraded_ || parser_->Consume(input_);
    body_->Append(std::exchange(is_upgraded_ ? input_ : parser_->response().body, {}));
    if (body_->is_full()) stream_->Pause();
    if (!is_upgraded_ && parser_->done()) return body_->Append({}, /*is_last=*/true);
    if (is_sound && !ending_) return;
    const bool is_whole =
        is_sound && ending_ && *ending_ && (is_upgraded_ || parser_->ends_at_close());
    is_whole ? body_->Append({}, /*is_last=*/true) : body_->Break();
  }

  std::unique_ptr<Stream> stream_;
  PortTarget target_;
  bool is_head_;
  bool is_chunked_;
  bool may_upgrade_;
  bool is_upgraded_ = false;
  std::string input_;
  std::optional<Result<>> ending_;
  std::unique_ptr<ResponseParser> parser_ = std::make_unique<ResponseParser>(is_head_);
  Respond respond_;
  std::shared_ptr<LiveBody> body_;
};

}  // namespace

Json DialCall(std::uint16_t port) {
  return JsonWriter()
      .BeginObject()
      .Member("call", "dial")
      .Member("port", port)
      .EndObject()
      .TakeJson();
}

std::unique_ptr<BodySink> BeginPortRelay(std::unique_ptr<Stream> stream, const HttpRequest& head,
                                         PortTarget target) {
  return std::make_unique<PortRelay>(std::move(stream), head, std::move(target));
}

Handled FinishPortRelay(HttpRequest request, Respond respond) {
  static_cast<PortRelay&>(*request.sink).AwaitAnswer(std::move(respond));
  return std::move(request.sink);
}

}  // namespace sandlot
