#include <deque>

#include "api/opensandbox/execd_files.h"
#include "api/opensandbox/sandbox_door.h"
#include "api/provider/requests.h"
#include "api/provider/wide_calls.h"
#include "base/text.h"
#include "http/multipart.h"

namespace sandlot {
namespace {

constexpr std::size_t kLargestMetadata = 64 << 10;
constexpr std::size_t kMostAnnounced = 1000;

// Parts named `metadata` and `file`, in pairs. One file is written at a time, and appears only once
// its part has ended. After a refusal the rest is read and dropped, so that the client gets to read
// the answer.
class FormUpload final : public BodySink {
 public:
  FormUpload(SandboxDoor& door, const HttpRequest& head)
      : door_(door),
        project_(SandboxCaller(head)),
        id_(head.captures[0]),
        reader_(MultipartReader::For(head.Header("content-type"))) {
    if (!reader_) Reject("INVALID_FILE", reader_.error());
  }

  Result<> Write(std::string_view bytes) override {
    if (!answer_) reader_->Add(bytes);
    Pump();
    return {};
  }

  bool is_full() const override { return is_saving_ || (stream_ && !stream_->has_room()); }

  void AwaitAnswer(Respond respond) {
    on_room = nullptr;
    respond_ = std::move(respond);
    Advance();
  }

 private:
  using Piece = MultipartReader::Piece;

  struct Target {
    std::string path;
    Json write;
    Json permissions;  // A call, or null.
  };

  void Conclude(HttpResponse answer) {
    if (!answer_) answer_ = std::move(answer);
    stream_.reset();
    is_saving_ = false;
  }

  void Reject(std::string_view code, const Error& error) {
    Conclude(SandboxRefusal(400, code, error.message));
  }

  // Responding may destroy this, so it comes last.
  void Advance() {
    Pump();
    if (is_full()) return;
    if (on_room) std::exchange(on_room, nullptr)();
    if (!respond_) return;
    Reject(stream_ ? "INVALID_FILE_CONTENT" : "INVALID_FILE",
           {"the form ends before its last boundary"});
    std::exchange(respond_, nullptr)(std::move(answer_).value_or(HttpResponse()));
  }

  void Pump() {
    while (!answer_ && !is_full()) {
      const Result<Piece> piece = reader_->Next();
      if (!piece) return Reject("INVALID_FILE", piece.error());
      if (piece->kind == Piece::Kind::kNeedsMore) return;
      if (piece->kind == Piece::Kind::kPartBegins) BeginPart(piece->text);
      if (piece->kind == Piece::Kind::kContent) TakeContent(piece->text);
      if (piece->kind == Piece::Kind::kPartEnds) EndPart();
      if (piece->kind == Piece::Kind::kEnd) EndForm();
    }
  }

  void BeginPart(const std::string& name) {
    if (name == "metadata") metadata_.emplace();
    if (name != "file") return;
    if (targets_.empty())
      return Reject("INVALID_FILE_METADATA", {"a part named metadata must come before each file"});
    Open(targets_.front().write);
  }

  void TakeContent(const std::string& bytes) {
    if (stream_) stream_->Send(Part::kData, bytes);
    if (metadata_ && metadata_->append(bytes).size() > kLargestMetadata)
      Reject("INVALID_FILE_METADATA", {"the metadata has more than 64 KiB"});
  }

  void EndPart() {
    if (stream_) stream_->Send(Part::kEnd);
    is_saving_ = stream_ != nullptr;
    if (!metadata_) return;
    if (const Result<> announced = Announce(*metadata_); !announced)
      Reject("INVALID_FILE_METADATA", announced.error());
    metadata_.reset();
  }

  void EndForm() {
    if (!targets_.empty()) return Reject("INVALID_FILE_CONTENT", {"no file follows the metadata"});
    if (!has_saved_)
      return Reject("INVALID_FILE_METADATA", {"the form has no part named metadata"});
    Conclude({.content_type = ""});
  }

  Result<> Announce(const std::string& text) {
    if (targets_.size() == kMostAnnounced)
      return Invalid("up to " + std::to_string(kMostAnnounced) +
                     " metadata parts may wait; send each file after its own");
    const Json metadata = TRY(Json::Parse(std::string(WithoutByteOrderMark(text)), 8));
    Target target{.path = TRY(TextOf(metadata, "path"))};
    const unsigned mode = TRY(ModeIn(metadata));
    JsonWriter call = TRY(BeginWideCall("write", Paths::kExpanded, {{"path", target.path}}));
    if (mode != 0) call.Member("mode", mode);
    target.write = TRY(EndCall(call));
    if (mode > 0777 || !TRY(TextOf(metadata, "owner")).empty() ||
        !TRY(TextOf(metadata, "group")).empty())
      target.permissions = TRY(PermissionsCall(target.path, metadata));
    targets_.push_back(std::move(target));
    return {};
  }

  void Open(const Json& call) {
    Result<std::unique_ptr<Stream>> opened = door_.workspaces().Call(project_, id_, call);
    if (!opened) return Conclude(RefuseInSandbox(opened.error()));
    stream_ = *std::move(opened);
    stream_->Listen({.on_result = std::bind_front(&FormUpload::OnResult, this),
                     .on_room = [this] { Advance(); }});
  }

  void OnResult(const Result<Json>& result) {
    if (!result || !is_saving_) {
      Conclude(RefuseFile(result ? Error{"the agent answered too soon"} : result.error()));
    } else if (const Json call = std::exchange(targets_.front().permissions, {});
               !call.is(Json::Kind::kNull)) {
      Open(call);
    } else {
      stream_.reset();
      targets_.pop_front();
      is_saving_ = false;
      has_saved_ = true;
    }
    Advance();
  }

  SandboxDoor& door_;
  Project project_;
  std::string id_;
  Result<MultipartReader> reader_;
  std::optional<std::string> metadata_;  // While such a part is read.
  std::deque<Target> targets_;
  std::unique_ptr<Stream> stream_;  // For the first of those.
  bool is_saving_ = false;
  bool has_saved_ = false;
  std::optional<HttpResponse> answer_;
  Respond respond_;
};

}  // namespace

void AddExecdUploadRoute(SandboxDoor& door) {
  const auto open = [&door](const HttpRequest& head) -> Result<std::unique_ptr<BodySink>> {
    return std::make_unique<FormUpload>(door, head);
  };
  const auto finish = [](HttpRequest request, Respond respond) -> Handled {
    static_cast<FormUpload&>(*request.sink).AwaitAnswer(std::move(respond));
    return std::move(request.sink);
  };
  door.AddInside(std::to_string(kExecdPort),
                 {.method = "POST", .path = "/files/upload", .open_sink = open, .handle = finish});
}

}  // namespace sandlot
