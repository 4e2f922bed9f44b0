#include "api/preview/upload_relay.h"

namespace sandlot {
namespace {

struct UploadRelay final : BodySink {
  explicit UploadRelay(std::unique_ptr<Stream> opened) : stream(std::move(opened)) {
    stream->Listen({.on_result =
                        [this](const Result<Json>& early) {
                          outcome = std::unexpected(early ? Error{"the agent answered too soon"}
                                                          : early.error());
                          Wake();
                        },
                    .on_room = [this] { Wake(); }});
  }

  Result<> Write(std::string_view bytes) override {
    if (outcome && !bytes.empty()) stream->Send(Part::kData, bytes);
    return outcome;
  }

  bool is_full() const override { return outcome && !stream->has_room(); }

  void Wake() {
    if (on_room) std::exchange(on_room, nullptr)();
  }

  std::unique_ptr<Stream> stream;
  Result<> outcome;
};

}  // namespace

std::unique_ptr<BodySink> BeginUploadRelay(std::unique_ptr<Stream> stream) {
  return std::make_unique<UploadRelay>(std::move(stream));
}

Result<std::unique_ptr<Stream>> FinishUploadRelay(HttpRequest& request) {
  auto& relay = static_cast<UploadRelay&>(*request.sink);
  TRY(relay.outcome);
  relay.stream->Send(Part::kEnd);
  return std::move(relay.stream);
}

}  // namespace sandlot
