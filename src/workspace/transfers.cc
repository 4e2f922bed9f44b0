#include "workspace/transfers.h"

#include <fmt/core.h>

#include "archive/tree.h"
#include "base/crypto.h"
#include "base/json_writer.h"

namespace sandlot {
namespace {

constexpr std::size_t kPieceBytes = 1 << 20;

// The archive came from us, so what would be the sender's fault is damage.
Error AsDamage(const StoredArchive& archive, Error error) {
  if (error.kind != ErrorKind::kInvalidRequest) return error;
  return {fmt::format("archives/{}: {}", archive.name, error.message), ErrorKind::kArchiveDamaged};
}

Result<UniqueFd> OpenStored(const Blobs& archives, const StoredArchive& archive) {
  Result<UniqueFd> file = archives.Read(archive.name);
  if (file || file.error().kind != ErrorKind::kNotFound) return file;
  return std::unexpected(AsDamage(archive, Invalid("the archive is missing").error()));
}

class Sending final : public Operation {
 public:
  Sending(const WorkspaceContext& context, StoredArchive archive, std::unique_ptr<Stream> stream,
          OnProgress on_progress, Done<Json> done)
      : workers_(context.workers),
        archive_(std::move(archive)),
        stream_(std::move(stream)),
        on_progress_(std::move(on_progress)),
        done_(std::move(done)) {
    source_->open = std::bind_front(OpenStored, std::cref(context.archives), archive_);
    stream_->Listen(
        {.on_result = std::bind_front(&Sending::Finish, this), .on_room = [this] { ReadMore(); }});
    ReadMore();
  }

 private:
  struct Source {
    Result<std::string> Read() {
      if (!file) file = TRY(open());
      std::string piece(kPieceBytes, '\0');
      const ssize_t size = ::read(file.get(), piece.data(), piece.size());
      if (size < 0) return SystemError("read an archive");
      piece.resize(size);
      digest.Add(piece);
      return piece;
    }

    std::function<Result<UniqueFd>()> open;
    UniqueFd file;
    Sha256 digest;
  };

  void ReadMore() {
    if (reading_ || !source_) return;
    reading_ = workers_.Run(std::bind_front(&Source::Read, source_),
                            [this](const Result<std::string>& piece) {
                              reading_.reset();
                              if (!piece) return Finish(std::unexpected(piece.error()));
                              if (piece->empty()) return End();
                              // One piece is read ahead, while the last one waits for room.
                              const bool had_room = stream_->has_room();
                              stream_->Send(Part::kData, *piece);
                              if (on_progress_) on_progress_(sent_ += piece->size());
                              if (had_room) ReadMore();
                            });
  }

  void End() {
    if (std::exchange(source_, nullptr)->digest.TakeHex() == archive_.sha256)
      return stream_->Send(Part::kEnd);
    Finish(Invalid("the archive is damaged: its SHA-256 is not the one on record"));
  }

  void Finish(const Result<Json>& result) {
    reading_.reset();
    stream_.reset();
    std::exchange(done_,
                  nullptr)(result ? result : std::unexpected(AsDamage(archive_, result.error())));
  }

  Workers& workers_;
  StoredArchive archive_;
  std::shared_ptr<Source> source_ = std::make_shared<Source>();
  std::unique_ptr<Stream> stream_;
  OnProgress on_progress_;
  Done<Json> done_;
  std::uint64_t sent_ = 0;
  std::unique_ptr<Operation> reading_;
};

class Receiving final : public Operation {
 public:
  Receiving(Workers& workers, std::shared_ptr<Blobs::Draft> draft, std::uint64_t most_bytes,
            std::unique_ptr<Stream> stream, OnProgress on_progress, Done<ReceivedArchive> done)
      : workers_(workers),
        draft_(std::move(draft)),
        most_bytes_(most_bytes),
        stream_(std::move(stream)),
        on_progress_(std::move(on_progress)),
        done_(std::move(done)) {
    stream_->Listen({.on_part = std::bind_front(&Receiving::Take, this),
                     .on_result = [this](const Result<Json>& result) {
                       if (!result) return Finish(std::unexpected(result.error()));
                       report_ = *result;
                       WriteMore();
                     }});
  }

 private:
  void Take(Part part, std::string_view bytes) {
    if (part != Part::kData) return;
    received_ += bytes.size();
    if (received_ > most_bytes_)
      return Finish(Fail(fmt::format("packed, it has more than {} MiB", most_bytes_ >> 20U),
                         ErrorKind::kTooLarge));
    unwritten_ += bytes;
    if (unwritten_.size() >= kPieceBytes) stream_->Pause();
    WriteMore();
  }

  void WriteMore() {
    if (writing_) return;
    if (unwritten_.empty() && report_) {
      StoredArchive archive = StoredArchive::From(*report_);
      archive = {.name = draft_->name(),
                 .sha256 = digest_->TakeHex(),
                 .size = received_,
                 .totals = archive.totals};
      return Finish(ReceivedArchive{.archive = std::move(archive), .draft = draft_});
    }
    if (unwritten_.empty()) return;
    auto write = [draft = draft_, digest = digest_, bytes = std::exchange(unwritten_, {})] {
      digest->Add(bytes);
      return draft->Write(bytes);
    };
    writing_ = workers_.Run(std::move(write), [this](const Result<>& written) {
      writing_.reset();
      if (!written) return Finish(std::unexpected(written.error()));
      if (on_progress_) on_progress_(received_);
      WriteMore();
    });
    stream_->Resume();
  }

  void Finish(Result<ReceivedArchive> result) {
    writing_.reset();
    stream_.reset();
    std::exchange(done_, nullptr)(std::move(result));
  }

  Workers& workers_;
  std::shared_ptr<Blobs::Draft> draft_;
  std::shared_ptr<Sha256> digest_ = std::make_shared<Sha256>();
  std::uint64_t most_bytes_;
  std::unique_ptr<Stream> stream_;
  OnProgress on_progress_;
  Done<ReceivedArchive> done_;
  std::uint64_t received_ = 0;
  std::string unwritten_;
  std::optional<Json> report_;
  std::unique_ptr<Operation> writing_;
};

}  // namespace

std::unique_ptr<Stream> OpenOn(Channel& channel, const Json& call) {
  auto stream = std::make_unique<Stream>();
  channel.Open(*stream, call);
  return stream;
}

std::unique_ptr<Operation> AwaitResult(std::unique_ptr<Stream> stream, Done<Json> done) {
  stream->Listen({.on_result = [held = std::make_shared<Done<Json>>(std::move(done))](
                                   Result<Json> result) { (*held)(std::move(result)); }});
  return stream;
}

Json UnpackCall(std::string_view mode, std::string_view path) {
  JsonWriter json;
  json.BeginObject().Member("call", "unpack").Member("mode", mode).Member("path", path);
  return json.EndObject().TakeJson();
}

Json PackCall() { return Json::FromTrustedText(R"({"call":"pack"})"); }

std::unique_ptr<Operation> SendArchive(const WorkspaceContext& context,
                                       const StoredArchive& archive, std::unique_ptr<Stream> stream,
                                       OnProgress on_progress, Done<Json> done) {
  return std::make_unique<Sending>(context, archive, std::move(stream), std::move(on_progress),
                                   std::move(done));
}

Result<std::unique_ptr<Operation>> ReceiveArchive(const WorkspaceContext& context,
                                                  const std::string& name, std::uint64_t most_bytes,
                                                  std::unique_ptr<Stream> stream,
                                                  OnProgress on_progress,
                                                  Done<ReceivedArchive> done) {
  std::shared_ptr<Blobs::Draft> draft = TRY(context.archives.Create(name));
  return std::make_unique<Receiving>(context.workers, std::move(draft), most_bytes,
                                     std::move(stream), std::move(on_progress), std::move(done));
}

Result<> VerifyStoredArchive(const Blobs& archives, const StoredArchive& archive) {
  const UniqueFd file = TRY(OpenStored(archives, archive));
  Result<ArchiveTotals> totals = VerifyArchive(SourceOf(file.get()));
  if (totals && *totals != archive.totals)
    totals = Invalid("the archive is damaged: it does not hold all that was packed");
  return totals ? Result<>() : std::unexpected(AsDamage(archive, totals.error()));
}

}  // namespace sandlot
