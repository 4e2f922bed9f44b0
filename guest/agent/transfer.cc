#include "agent/transfer.h"

#include <fmt/core.h>

#include "agent/draft.h"
#include "agent/file_request.h"

namespace sandlot::agent {
namespace {

// The part of a file that is sent as if it were the whole.
struct Excerpt {
  UniqueFd file;
  off_t begin = 0;
  off_t end = std::numeric_limits<off_t>::max();
};

// Where the line `count` lines after the one at `from` starts, or the end of the file.
Result<off_t> SkipLines(const FileRequest& request, int file, off_t from, std::uint64_t count) {
  std::string buffer(count > 0 ? 128 << 10 : 0, '\0');
  for (ssize_t size = 0;
       count > 0 && (size = ::pread(file, buffer.data(), buffer.size(), from)) > 0;) {
    TRY(request.CheckWanted());
    for (ssize_t i = 0; i < size && count > 0; ++i, ++from) count -= buffer[i] == '\n' ? 1 : 0;
  }
  return from;
}

class Sending final : public Operation {
 public:
  explicit Sending(Stream& stream) : stream_(stream) {}

  void Begin(Excerpt excerpt) {
    file_ = std::move(excerpt.file);
    struct stat status{};
    ::fstat(file_.get(), &status);
    const std::string version = fmt::format("{:x}-{:x}-{:x}.{:x}", status.st_ino, status.st_size,
                                            status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    JsonWriter json;
    json.BeginObject()
        .Member("size", std::min(status.st_size, excerpt.end) - excerpt.begin)
        .Member("version", version);
    stream_.Note(json.EndObject().TakeJson());
    stream_.Listen({.on_note = [this, begin = excerpt.begin](const Json& range) {
      offset_ = begin + NumberOf<off_t>(range["offset"]);
      left_ = NumberOf(range["size"]);
      stream_.Listen({.on_room = [this] { Send(); }});
      Send();
    }});
  }

  std::unique_ptr<Operation> opening;

 private:
  void Send() {
    std::string buffer(std::min<std::uint64_t>(left_, 128 << 10), '\0');
    while (left_ > 0 && stream_.has_room()) {
      const ssize_t size =
          ::pread(file_.get(), buffer.data(), std::min(left_, buffer.size()), offset_);
      if (size <= 0) return End(Fail("the file shrank while it was read", ErrorKind::kConflict));
      stream_.Send(Part::kData, std::string_view(buffer).substr(0, size));
      offset_ += size;
      left_ -= size;
    }
    if (left_ == 0) End(EmptyObject());
  }

  void End(const Result<Json>& result) {
    stream_.Listen({});
    stream_.Finish(result);
  }

  Stream& stream_;
  UniqueFd file_;
  off_t offset_ = 0;
  std::uint64_t left_ = 0;
};

class Receiving final : public Operation {
 public:
  Receiving(Agent& agent, const FileRequest& request, Stream& stream)
      : agent_(agent), stream_(stream) {
    stream.Pause();
    stream.Listen({.on_part = [this](Part part, std::string_view bytes) {
      early_ += bytes;
      has_ended_ = part == Part::kEnd;
    }});
    const auto begin = [request, user = agent.user]() -> Result<Draft> {
      ActAs(user);
      Draft draft = TRY(Draft::Begin(request.Path(), IsTrue(request["keep_both"])));
      if (request["mode"].is(Json::Kind::kNumber))
        TRY(draft.SetMode(NumberOf<mode_t>(request["mode"])));
      return draft;
    };
    work_ = agent.workers.Run(begin, [this](Result<Draft> draft) {
      if (!draft) return Refuse(draft.error());
      draft_ = *std::move(draft);
      stream_.Listen({.on_part = std::bind_front(&Receiving::Take, this)});
      stream_.Resume();
      Take(has_ended_ ? Part::kEnd : Part::kData, std::exchange(early_, {}));
    });
  }

 private:
  void Take(Part part, std::string_view bytes) {
    if (const Result<> written = draft_.Write(bytes); !written) return Refuse(written.error());
    if (part != Part::kEnd) return;
    stream_.Listen({});
    work_ = agent_.workers.Run(
        [draft = std::move(draft_), user = agent_.user] {
          ActAs(user);
          return draft.Commit();
        },
        [this](const Result<Json>& result) { stream_.Finish(result); });
  }

  void Refuse(const Error& error) {
    draft_ = {};
    stream_.Listen({});
    stream_.Finish(std::unexpected(error));
  }

  Agent& agent_;
  Stream& stream_;
  std::string early_;  // What came before the file was open; a window's worth at most.
  bool has_ended_ = false;
  Draft draft_;
  std::unique_ptr<Operation> work_;
};

// With `within`, a directory is no error and gives no descriptor.
Result<UniqueFd> OpenForReading(const FileRequest& request) {
  const std::string path = request.Path();
  if (request["within"].is(Json::Kind::kNull)) return OpenFile(path);
  const UniqueFd located = TRY(Locate(path));
  std::string real = RealPathOf(located);
  // The file was replaced just now.
  if (constexpr std::string_view kGone = " (deleted)"; real.ends_with(kGone)) {
    struct stat status{};
    if (::fstat(located.get(), &status) == 0 && status.st_nlink == 0)
      real.resize(real.size() - kGone.size());
  }
  const std::string top = request["within"].String();
  if (!top.empty() && !(real + "/").starts_with(top + "/"))
    return Fail("it leads outside", ErrorKind::kForbidden);
  return IsDirectory(located) ? UniqueFd() : OpenFile(located, path);
}

Result<Excerpt> OpenExcerpt(const FileRequest& request) {
  Excerpt excerpt{.file = TRY(OpenForReading(request))};
  const int file = excerpt.file.get();
  excerpt.begin = TRY(SkipLines(request, file, 0, NumberOf(request["skipped_lines"])));
  if (const std::uint64_t lines = NumberOf(request["lines"]); lines > 0)
    excerpt.end = TRY(SkipLines(request, file, excerpt.begin, lines));
  return excerpt;
}

}  // namespace

std::unique_ptr<Operation> SendFile(UniqueFd file, Stream& stream) {
  auto sending = std::make_unique<Sending>(stream);
  sending->Begin({.file = std::move(file)});
  return sending;
}

Call ReadFileCall(Agent& agent, const Json& request, Stream& stream) {
  auto sending = std::make_unique<Sending>(stream);
  sending->opening = agent.workers.Run(
      [given = FileRequestOf(agent, request), user = agent.user] {
        ActAs(user);
        return OpenExcerpt(given);
      },
      [&stream, &sending = *sending](Result<Excerpt> file) {
        if (!file) return stream.Finish(std::unexpected(file.error()));
        if (!file->file) return stream.Finish(Json::FromTrustedText(R"({"is_directory":true})"));
        sending.Begin(*std::move(file));
      });
  return sending;
}

Call WriteFileCall(Agent& agent, const Json& request, Stream& stream) {
  return std::make_unique<Receiving>(agent, FileRequestOf(agent, request), stream);
}

}  // namespace sandlot::agent
