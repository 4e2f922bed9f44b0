#include <fmt/core.h>

#include "api/ide/methods.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot::ide {
namespace {

constexpr std::size_t kSavedPiece = 256 << 10;
constexpr std::uint64_t kRoomAroundContent = 2048;  // For the rest of a reply.
constexpr Milliseconds kWaitForTurn{5};

// Reads a file through and gives its etag, or none if it is larger than `largest`.
class Reading final : public Operation {
 public:
  using Outcome = Result<std::optional<std::string>>;

  Reading(std::unique_ptr<Stream> stream, std::uint64_t largest,
          std::function<void(const Outcome&)> done)
      : stream_(std::move(stream)), done_(std::move(done)) {
    stream_->Listen(
        {.on_note = [this, largest](const Json& file) { Begin(file, largest); },
         .on_result = [this](const Result<Json>& result) { End(result, /*is_whole=*/false); }});
  }

  Stream& stream() { return *stream_; }
  std::function<void(std::string_view)> on_bytes;

 private:
  void Begin(const Json& file, std::uint64_t largest) {
    left_ = ParseNumber<std::uint64_t>(file["size"].text()).value_or(0);
    if (left_ > largest) return Tell(std::nullopt);
    stream_->Listen({.on_part =
                         [this](Part, std::string_view bytes) {
                           bytes = bytes.substr(0, left_);
                           left_ -= bytes.size();
                           digest_.Add(bytes);
                           if (on_bytes) on_bytes(bytes);
                         },
                     .on_result = [this](const Result<Json>& result) { End(result, left_ == 0); }});
    JsonWriter range;
    range.BeginObject().Member("offset", 0).Member("size", left_);
    stream_->Note(range.EndObject().TakeJson());
  }

  void End(const Result<Json>& result, bool is_whole) {
    if (!result) return Tell(std::unexpected(result.error()));
    if (!is_whole) return Tell(Fail("the agent did not send the whole file"));
    Tell(EtagOf(digest_.TakeHex()));
  }

  // It may destroy this.
  void Tell(const Outcome& outcome) {
    stream_->Listen({});
    std::exchange(done_, nullptr)(outcome);
  }

  std::unique_ptr<Stream> stream_;
  std::function<void(const Outcome&)> done_;
  std::uint64_t left_ = 0;
  Sha256 digest_;
};

Result<std::unique_ptr<Stream>> CallOnFile(const RpcCall& call, std::string_view name) {
  const std::string path = TRY(call.Path());
  return call.sandbox.Call(name, JsonWriter().BeginObject().Member("path", path));
}

// The content goes into the agent's draft, which takes the file's place only when it is told that
// the data has ended. The old file is checked just before that, to leave other writers least time.
class Saving final : public Operation {
 public:
  Saving(RpcCall& call, FileContent content, std::unique_ptr<Stream> draft)
      : call_(call),
        content_(std::move(content)),
        draft_(std::move(draft)),
        waiting_(call.sandbox.context().loop) {
    draft_->Listen({.on_result = std::bind_front(&Saving::OnSaved, this),
                    .on_room = std::bind_front(&Saving::Send, this)});
    Send();
  }

 private:
  void Send() {
    while (sent_ < content_.bytes.size() && draft_->has_room()) {
      const auto piece = std::string_view(content_.bytes).substr(sent_, kSavedPiece);
      draft_->Send(Part::kData, piece);
      sent_ += piece.size();
    }
    if (sent_ < content_.bytes.size()) return;
    draft_->Listen({.on_result = std::bind_front(&Saving::OnSaved, this)});
    waiting_.Start({}, [this] { Check(); });
  }

  // In turns, or two editors with the same etag could both pass.
  void Check() {
    turn_ = call_.sandbox.TakeTurnToSave();
    if (!turn_) return waiting_.Start(kWaitForTurn, [this] { Check(); });
    Result<std::unique_ptr<Stream>> stream = CallOnFile(call_, "read");
    if (!stream) return Stop().Finish(std::unexpected(stream.error()));
    const std::string expected = call_.params["old_etag"].String();
    old_file_ = std::make_unique<Reading>(
        *std::move(stream), expected.empty() ? 0 : call_.sandbox.largest_file(),
        [this, expected](const Reading::Outcome& etag) {
          if (etag ? *etag == expected : Is(etag, ErrorKind::kNotFound)) {
            is_committed_ = true;
            return draft_->Send(Part::kEnd);
          }
          if (!etag) return Stop().Finish(std::unexpected(etag.error()));
          Stop().Refuse(RpcCode::kStaleFile,
                        expected.empty() ? "the file exists; give its old_etag to write over it"
                                         : "the file has been changed elsewhere since it was read");
        });
  }

  void OnSaved(const Result<Json>& result) {
    if (!result) return Stop().Finish(result);
    if (!is_committed_) return Stop().Finish(Fail("the agent answered too soon"));
    Stop().Finish(JsonWriter().BeginObject().Member("etag", content_.etag).EndObject().TakeJson());
  }

  // At once, since a browser may be slow to take the reply.
  RpcReply& Stop() {
    waiting_.Cancel();
    old_file_.reset();
    draft_.reset();
    turn_.reset();
    return call_.reply;
  }

  RpcCall& call_;
  FileContent content_;
  std::size_t sent_ = 0;
  std::unique_ptr<Stream> draft_;
  Timer waiting_;
  std::unique_ptr<Operation> turn_;
  std::unique_ptr<Reading> old_file_;
  bool is_committed_ = false;
};

std::string OverFileLimit(std::uint64_t limit) {
  return fmt::format("the file is larger than {} bytes (FASTGPT_IDE_MAX_FILE_BYTES)", limit);
}

}  // namespace

RpcStarted ReadContent(RpcCall& call) {
  const std::uint64_t fitting =
      (call.largest_reply - std::min(call.largest_reply, kRoomAroundContent)) / 4 * 3;
  const std::uint64_t largest = std::min(fitting, call.sandbox.largest_file());
  const auto unencoded = std::make_shared<std::string>();  // Short of a group of three.
  const auto on_end = [&call, unencoded, largest](const Reading::Outcome& outcome) {
    if (!outcome) return call.reply.Finish(std::unexpected(outcome.error()));
    if (const std::optional<std::string>& etag = *outcome)
      return call.reply.End(fmt::format(R"({}","etag":"{}"}})", Base64(*unencoded), *etag));
    call.reply.Refuse(
        RpcCode::kFileTooLarge,
        largest == call.sandbox.largest_file()
            ? OverFileLimit(largest)
            : fmt::format("the file does not fit a message of {} bytes", call.largest_reply));
  };
  auto reading = std::make_unique<Reading>(TRY(CallOnFile(call, "read")), largest, on_end);
  Stream& stream = reading->stream();
  reading->on_bytes = [&call, &stream, unencoded](std::string_view bytes) {
    const std::size_t size = unencoded->append(bytes).size() / 3 * 3;
    call.reply.Write(Base64(std::string_view(*unencoded).substr(0, size)));
    unencoded->erase(0, size);
    if (!call.reply.has_room()) stream.Pause();
  };
  call.reply.on_room = [&stream] { stream.Resume(); };
  call.reply.Begin(R"({"content":")", R"("})");
  return reading;
}

RpcStarted SaveContent(RpcCall& call) {
  FileContent content = TRY(std::move(call.content));
  if (content.bytes.size() > call.sandbox.largest_file()) {
    call.reply.Refuse(RpcCode::kFileTooLarge, OverFileLimit(call.sandbox.largest_file()));
    return nullptr;
  }
  return std::make_unique<Saving>(call, std::move(content), TRY(CallOnFile(call, "write")));
}

}  // namespace sandlot::ide
