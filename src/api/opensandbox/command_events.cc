#include "api/opensandbox/command_events.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/json_writer.h"
#include "base/text.h"
#include "base/wall_time.h"
#include "http/event_stream.h"

namespace sandlot {
namespace {

constexpr Seconds kPingPause{3};

// Output waits here as it came, since an event is fifty times the size of an empty line. Responding
// may destroy this, so it comes last.
class CommandEvents final : public Operation {
 public:
  CommandEvents(EventLoop& loop, std::unique_ptr<Stream> stream, Respond respond,
                std::function<HttpResponse(const Error&)> refuse)
      : stream_(std::move(stream)),
        respond_(std::move(respond)),
        refuse_(std::move(refuse)),
        next_ping_(loop) {
    body_->on_room = [this] { Pump(); };
    stream_->Listen({.on_part =
                         [this](Part part, std::string_view bytes) {
                           waiting_.emplace_back(part, bytes);
                           Pump();
                         },
                     .on_note = std::bind_front(&CommandEvents::Begin, this),
                     .on_result = std::bind_front(&CommandEvents::OnResult, this)});
  }

 private:
  static JsonWriter Event(std::string_view type) {
    JsonWriter json;
    json.BeginObject().Member("type", type).Member("timestamp", UnixMilliseconds());
    return json;
  }

  void Send(JsonWriter& event, bool is_last = false) {
    body_->Append(event.EndObject().Take() + "\n\n", is_last);
  }

  void SendLine(Part part, const std::string& line) {
    if (line.empty()) return;
    Send(Event(part == Part::kErrorData ? "stderr" : "stdout").Member("text", ToUtf8(line)));
  }

  void Ping() {
    if (!body_->is_full()) Send(Event("ping").Member("text", "pong"));
    next_ping_.Start(kPingPause, [this] { Ping(); });
  }

  void Begin(const Json& command) {
    if (!respond_) return;
    Send(Event("init").Member("text", command["id"].String()));
    Ping();
    Pump();
    std::exchange(respond_, nullptr)(EventsResponse(body_));
  }

  void OnResult(const Result<Json>& record) {
    if (respond_ && !record) return std::exchange(respond_, nullptr)(refuse_(record.error()));
    outcome_ = record;
    respond_ ? Begin(*record) : Pump();
  }

  void Pump() {
    while (!waiting_.empty() && !body_->is_full()) {
      const auto& [part, bytes] = waiting_.front();
      std::string_view rest = std::string_view(bytes).substr(taken_);
      SendLine(part, (part == Part::kErrorData ? errors_ : output_).Next(rest).value_or(""));
      taken_ = rest.empty() ? 0 : bytes.size() - rest.size();
      if (rest.empty()) waiting_.pop_front();
    }
    waiting_.empty() ? stream_->Resume() : stream_->Pause();
    if (waiting_.empty() && outcome_ && !body_->ended) End(*outcome_);
  }

  void End(const Result<Json>& record) {
    next_ping_.Cancel();
    SendLine(Part::kData, output_.TakeRest());
    SendLine(Part::kErrorData, errors_.TakeRest());
    const int code = record ? ExecdExitCode(*record) : -1;
    if (code == 0) {
      const double time = ParseNumber<double>((*record)["wall_ms"].text()).value_or(0);
      return Send(Event("execution_complete").Member("execution_time", std::llround(time)), true);
    }
    JsonWriter event = Event("error");
    event.Key("error").BeginObject().Member("ename", "CommandExecError");
    event.Member("evalue", std::to_string(code)).Key("traceback").BeginArray();
    event.Value(record ? DescribeExit(*record) : ToUtf8(record.error().message));
    Send(event.EndArray().EndObject(), true);
  }

  std::unique_ptr<Stream> stream_;
  Respond respond_;
  std::function<HttpResponse(const Error&)> refuse_;
  std::shared_ptr<LiveBody> body_ = std::make_shared<LiveBody>();
  std::deque<std::pair<Part, std::string>> waiting_;
  std::size_t taken_ = 0;  // Of the first of those.
  LineSplitter output_;
  LineSplitter errors_;
  std::optional<Result<Json>> outcome_;
  Timer next_ping_;
};

}  // namespace

std::optional<std::string> LineSplitter::Next(std::string_view& input) {
  if (input.empty()) return std::nullopt;
  if (std::exchange(is_after_return_, false) && input.starts_with('\n')) input.remove_prefix(1);
  const auto size = static_cast<std::size_t>(
      std::ranges::find_if(input, [](char c) { return c == '\n' || c == '\r'; }) - input.begin());
  line_ += input.substr(0, size);
  input.remove_prefix(size);
  if (!input.empty()) {
    is_after_return_ = input.starts_with('\r');
    input.remove_prefix(1);
    return line_.empty() ? "\n" : TakeRest();
  }
  if (line_.size() < kLongestLine.bytes()) return std::nullopt;
  std::string first = TakeRest();
  line_ = first.substr(SizeOfWholeCharacters(first));
  first.resize(first.size() - line_.size());
  return first;
}

int ExecdExitCode(const Json& record) {
  if (record["signalled"].text() == "true" || record["error"]["kind"].String() == "timeout")
    return -1;
  return record["exit_code"].is(Json::Kind::kNull)
             ? 0
             : ParseNumber<int>(record["exit_code"].text()).value_or(-1);
}

std::string DescribeExit(const Json& record) {
  std::string cause = record["error"]["message"].String();
  if (!cause.empty()) return cause;
  const int code = ParseNumber<int>(record["exit_code"].text()).value_or(0);
  return ExecdExitCode(record) < 0 ? fmt::format("signal {}", code % 128)
                                   : fmt::format("exit status {}", code);
}

std::unique_ptr<Operation> RespondWithCommandEvents(
    EventLoop& loop, std::unique_ptr<Stream> stream, Respond respond,
    std::function<HttpResponse(const Error&)> refuse) {
  return std::make_unique<CommandEvents>(loop, std::move(stream), std::move(respond),
                                         std::move(refuse));
}

HttpResponse EventsResponse(std::shared_ptr<LiveBody> body) {
  HttpResponse response = EventStream().Response();
  response.live = std::move(body);
  return response;
}

std::int64_t UnixMilliseconds() {
  return std::chrono::floor<std::chrono::milliseconds>(Now()).time_since_epoch().count();
}

}  // namespace sandlot
