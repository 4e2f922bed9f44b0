// What comes out of a guest: the agent's channel, a port's answer over that, and the result pipe.

#include "channel/channel.h"

#include <fmt/core.h>

#include "api/preview/port_relay.h"
#include "backend/result_reader.h"
#include "base/text.h"
#include "fuzz/fuzz.h"

namespace sandlot::fuzz {
namespace {

std::string Framed(std::uint32_t stream, auto type, std::string_view bytes) {
  const std::array header{stream, static_cast<std::uint32_t>(type),
                          static_cast<std::uint32_t>(bytes.size())};
  return std::string(reinterpret_cast<const char*>(header.data()), sizeof header).append(bytes);
}

// Three calls are open. The second ends itself at its first part, and the third the whole channel.
std::string HeardByDaemon(const Pieces& pieces) {
  EventLoop loop;
  Peer agent;
  bool is_closed = false;
  auto channel = std::make_unique<Channel>(loop, agent.TakeNearEnd(), [&] { is_closed = true; });
  std::string heard;
  std::array<std::unique_ptr<Stream>, 3> streams;
  std::array<bool, 3> has_ended{};
  for (std::size_t i = 0; i < streams.size(); ++i) {
    const auto hear = [&, i](std::string_view what) {
      Require(!is_closed && !has_ended.at(i));
      heard += fmt::format("{} {}\n", i, what);
      if (i == 0) return;
      has_ended.at(i) = true;
      is_closed = i == 2;
      is_closed ? channel.reset() : streams.at(i).reset();
    };
    const auto on_result = [&, i, hear](const Result<Json>& result) {
      Require(result ? result->is(Json::Kind::kObject) : IsUtf8(result.error().message));
      Require(!Is(result, ErrorKind::kInternal) && !Is(result, ErrorKind::kUnauthorized));
      hear(result ? result->text() : result.error().message);
      has_ended.at(i) = true;
    };
    streams.at(i) = std::make_unique<Stream>();
    streams.at(i)->Listen({.on_part = [hear](Part, std::string_view bytes) { hear(bytes); },
                           .on_note = [hear](const Json& note) { hear(note.text()); },
                           .on_result = on_result});
    channel->Open(*streams.at(i), Json::FromTrustedText("{}"));
  }
  agent.Send(loop, pieces, is_closed);
  return heard + (is_closed ? "closed" : "open");
}

std::string HeardByAgent(const Pieces& pieces) {
  EventLoop loop;
  Peer daemon;
  bool is_closed = false;
  std::string heard;
  const auto echo = [&](const Json& request, Stream& stream) {
    heard += request.text();
    const auto on_part = [&](Part part, std::string_view bytes) {
      Require(!is_closed);
      heard += bytes;
      part == Part::kEnd ? stream.Finish(Fail("over")) : stream.Send(part, bytes);
    };
    stream.Listen({.on_part = on_part});
    return std::unique_ptr<Operation>();
  };
  const Channel channel(loop, daemon.TakeNearEnd(), [&] { is_closed = true; }, echo);
  daemon.Send(loop, pieces, is_closed);
  return heard + (is_closed ? "closed" : "open");
}

// Empty unless the answer is whole.
std::string RelayedFromPort(const Pieces& pieces) {
  EventLoop loop;
  Peer agent;
  bool is_closed = false;
  Channel channel(loop, agent.TakeNearEnd(), [&] { is_closed = true; });
  auto stream = std::make_unique<Stream>();
  channel.Open(*stream, DialCall(80));
  HttpRequest request{.method = "GET", .target = "/p/t/"};
  request.sink = BeginPortRelay(std::move(stream), request, {.port = 80, .prefix = "/p/t"});
  Result<HttpResponse> answer = HttpResponse{.status = 0};
  const Handled relay = FinishPortRelay(
      std::move(request), [&](Result<HttpResponse> given) { answer = std::move(given); });
  std::string frames;
  for (const std::string_view piece : pieces) frames += Framed(1, Part::kData, piece);
  agent.Send(loop, {frames + Framed(1, Part::kResult, "{}")}, is_closed);
  Require(!is_closed && (!answer || answer->status >= 200));
  if (!answer) return "";
  std::string relayed = std::to_string(answer->status);
  for (const auto& [name, value] : answer->headers) {
    Require((name + value).find_first_of("\r\n") == std::string::npos);
    const std::string lower = AsciiLower(name);
    Require(lower != "content-length" && lower != "transfer-encoding");
    Require(lower != "set-cookie" || value.ends_with("; Path=/p/t/"));
    relayed += name + value;
  }
  if (!answer->live) return relayed;
  const LiveBody& body = *answer->live;
  Require(body.ended && (body.is_broken || !body.size || body.size == body.unsent.size()));
  return body.is_broken ? "" : relayed + body.unsent;
}

struct Entries final : JobListener {
  void OnConsole(ConsoleStream /*stream*/, std::string_view /*bytes*/) override {}
  Result<> OnProxySocket(UniqueFd /*socket*/) override { return {}; }
  void OnProxyConnection(UniqueFd /*connection*/) override {}

  Result<> OnEntry(const WorkEntry& entry) override {
    Require(owed == 0 && entry.kind < FrameKind::kExit);
    if (entry.kind == FrameKind::kFile) {
      owed = entry.size;
      Require(++files <= limits.files && owed <= limits.file.bytes());
    }
    seen += fmt::format("{} {} ", entry.path, entry.size);
    return {};
  }

  Result<> OnFileBytes(std::string_view bytes) override {
    Require(bytes.size() <= owed);
    owed -= bytes.size();
    seen += bytes;
    return {};
  }

  RunLimits limits{.disk{2}, .file{1}, .files = 3};
  std::uint64_t files = 0;
  std::uint64_t owed = 0;
  std::string seen;
};

std::string ReadFromResultPipe(const Pieces& pieces) {
  Entries entries;
  ResultReader reader(entries.limits, entries);
  for (const std::string_view piece : pieces) Require(reader.Feed(piece));
  const std::optional<Ending> ending = reader.ending();
  return fmt::format("{} {} {} {}", reader.json(), entries.seen, reader.peak_memory_bytes(),
                     ending ? std::to_string(ending->index()) : "open");
}

std::string OnPipe(const Frame& frame) {
  return {reinterpret_cast<const char*>(&frame), sizeof frame};
}

}  // namespace

Target ChannelTarget() {
  using enum Part;
  return {
      {"ToDaemon",
       [](std::string_view input) { return HoweverCut(input, HeardByDaemon).ends_with("open"); },
       {Framed(1, kData, "bytes") + Framed(1, kNote, R"({"a":[1]})") + Framed(2, kEnd, "") +
            Framed(1, Channel::kCredit, "70") + Framed(1, kResult, "{}"),
        Framed(1, kFailure, "not_found it is gone") + Framed(3, kFailure, "unauthorized \xFF")}},
      {"ToAgent",
       [](std::string_view input) { return HoweverCut(input, HeardByAgent).ends_with("open"); },
       {Framed(1, Channel::kOpen, R"({"call":"read"})") + Framed(1, kData, "bytes") +
        Framed(1, Channel::kCredit, "9") + Framed(1, kEnd, "") + Framed(1, Channel::kClose, "")}},
      {"FromPort",
       [](std::string_view input) { return !HoweverCut(input, RelayedFromPort).empty(); },
       {"HTTP/1.1 302 Found\r\nLocation: http://localhost:80/a\r\nContent-Length: 2\r\n\r\nab",
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nSet-Cookie: a=b\r\n"
        "Transfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\n0\r\nA: b\r\n\r\n"}},
      {"ResultPipe",
       [](std::string_view input) {
         return !HoweverCut(input, ReadFromResultPipe).ends_with("open");
       },
       {"{}" + OnPipe({.kind = FrameKind::kDirectory, .path_bytes = 1}) + "d" +
        OnPipe({.kind = FrameKind::kFile, .path_bytes = 3, .size = 2}) + "d/f\0\1"s +
        OnPipe({.wait_status = 3 << 8, .size = 900})}},
  };
}

}  // namespace sandlot::fuzz
