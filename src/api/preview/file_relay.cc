#include "api/preview/file_relay.h"

#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

// Responding may destroy this, so it comes last.
class FileRelay final : public Operation {
 public:
  FileRelay(std::unique_ptr<Stream> stream, HttpRequest request, Download download, Respond respond,
            const Otherwise& otherwise)
      : stream_(std::move(stream)),
        request_(std::move(request)),
        download_(std::move(download)),
        respond_(std::move(respond)) {
    stream_->Listen(
        {.on_note = [this](const Json& file) { std::exchange(respond_, nullptr)(Begin(file)); },
         .on_result =
             [this, otherwise](const Result<Json>& result) {
               std::exchange(respond_, nullptr)(
                   otherwise ? otherwise(result)
                             : std::unexpected(result ? Error{"the agent sent no file"}
                                                      : result.error()));
             }});
  }

 private:
  HttpResponse Begin(const Json& file) {
    download_.version = PercentEncode(file["version"].String().substr(0, 100));
    download_.whole.size = ParseNumber<std::uint64_t>(file["size"].text()).value_or(0);
    HttpResponse response = DownloadResponse(request_, std::move(download_));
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
  Download download_;
  Respond respond_;
  std::shared_ptr<LiveBody> body_ = std::make_shared<LiveBody>();
  std::uint64_t left_ = 0;
};

}  // namespace

std::unique_ptr<Operation> RespondWithFile(std::unique_ptr<Stream> stream, HttpRequest request,
                                           Download download, Respond respond,
                                           const Otherwise& otherwise) {
  return std::make_unique<FileRelay>(std::move(stream), std::move(request), std::move(download),
                                     std::move(respond), otherwise);
}

}  // namespace sandlot
