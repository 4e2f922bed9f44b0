#include "agent/search.h"

#include <dirent.h>
#include <fcntl.h>

#include <deque>

#include "agent/pattern.h"
#include "agent/walk.h"
#include "base/files.h"

namespace sandlot::agent {
namespace {

constexpr std::size_t kLargestPageBytes = 8 << 20;
constexpr std::size_t kLongestLine = 16 << 20;  // The rest of one is not searched.
constexpr std::size_t kShownCharacters = 500;

class Page {
 public:
  Page(const FileRequest& request, std::string_view name)
      : offset_(NumberOf(request["offset"])), end_(offset_ + NumberOf(request["limit"])) {
    json_.BeginObject().Key(name).BeginArray();
  }

  // Counts an item, and says whether it belongs on the page.
  bool Admit() {
    has_more_ = seen_ == end_ || bytes_ > kLargestPageBytes;
    return !has_more_ && seen_++ >= offset_;
  }

  void Add(const Json& item) {
    json_.Value(item);
    bytes_ += item.text().size();
  }

  bool has_more() const { return has_more_; }

  Json Finish() {
    json_.EndArray().Key("next_offset");
    return (has_more_ ? json_.Value(seen_) : json_.Value(Json())).EndObject().TakeJson();
  }

 private:
  std::uint64_t offset_;
  std::uint64_t end_;
  std::uint64_t seen_ = 0;
  std::size_t bytes_ = 0;
  bool has_more_ = false;
  JsonWriter json_;
};

// Calls `visit` for the entries beneath the request's path that the glob in `member` matches.
Result<> WalkMatching(const FileRequest& request, std::string_view member, const Page& page,
                      const std::function<Result<>(const Visit&)>& visit) {
  const std::string top = request.Path();
  const std::string text = request[member].String();
  const Pattern glob = TRY(Pattern::FromGlob(text));
  TRY(Walk(TRY(OpenDirectory(top)), top, WalkOptionsOf(request),
           [&](const Visit& entry) -> Result<bool> {
             TRY(request.CheckWanted());
             if (text.empty() || TRY(glob.Matches(entry.path.substr(JoinPath(top, "").size()))))
               TRY(visit(entry));
             return !page.has_more();
           }));
  return {};
}

class FileSearch {
 public:
  FileSearch(const FileRequest& request, const Pattern& pattern, Page& page,
             const std::string& path)
      : request_(request),
        pattern_(pattern),
        page_(page),
        path_(path),
        context_(NumberOf(request["context"])) {}

  Result<> Run(int file) {
    std::string line;
    std::array<char, 65536> buffer;
    for (ssize_t size = 0;
         WantsMore() && (size = ::read(file, buffer.data(), buffer.size())) > 0;) {
      TRY(request_.CheckWanted());
      std::string_view piece(buffer.data(), size);
      if (piece.contains('\0')) break;  // Not text.
      for (std::size_t end = 0; (end = piece.find('\n')) != piece.npos;
           piece.remove_prefix(end + 1)) {
        TRY(Take(line += piece.substr(0, end)));
        line.clear();
      }
      if (line.size() < kLongestLine) line += piece;
    }
    if (!line.empty()) TRY(Take(line));
    while (!open_.empty()) CloseFirst();
    return {};
  }

 private:
  struct Match {
    std::uint64_t number = 0;
    std::string text;
    std::deque<std::string> before;
    std::vector<std::string> after;
  };

  static std::string Shown(std::string_view line) {
    return Abbreviate(ToUtf8(line.substr(0, (kShownCharacters + 1) * 4)), kShownCharacters);
  }

  bool WantsMore() const { return !page_.has_more() || !open_.empty(); }

  Result<> Take(std::string_view line) {
    if (++number_ == 1) line = WithoutByteOrderMark(line);
    if (line.ends_with('\r')) line.remove_suffix(1);
    for (Match& match : open_) match.after.push_back(Shown(line));
    if (!page_.has_more() && TRY(pattern_.Matches(line)) && page_.Admit()) {
      open_.push_back({.number = number_, .text = Shown(line), .before = before_});
    }
    while (!open_.empty() && open_.front().after.size() == context_) CloseFirst();
    if (context_ > 0) before_.push_back(Shown(line));
    if (before_.size() > context_) before_.pop_front();
    return {};
  }

  void CloseFirst() {
    const Match& match = open_.front();
    JsonWriter json;
    json.BeginObject()
        .Member("path", ToUtf8(path_))
        .Member("line", match.number)
        .Member("text", match.text);
    if (context_ > 0) json.Key("before").Array(match.before).Key("after").Array(match.after);
    page_.Add(json.EndObject().TakeJson());
    open_.pop_front();
  }

  const FileRequest& request_;
  const Pattern& pattern_;
  Page& page_;
  const std::string& path_;
  std::size_t context_;
  std::uint64_t number_ = 0;
  std::deque<std::string> before_;
  std::deque<Match> open_;  // Still short of the lines after them.
};

}  // namespace

Result<Json> ListEntries(const FileRequest& request) {
  Page page(request, "entries");
  TRY(WalkMatching(request, "pattern", page, [&page](const Visit& entry) {
    if (!page.Admit()) return Result<>();
    // It may be gone by now.
    if (const Result<Json> found = DescribeEntry(entry.parent, entry.name, entry.path))
      page.Add(*found);
    return Result<>();
  }));
  return page.Finish();
}

Result<Json> Grep(const FileRequest& request) {
  const Pattern pattern = TRY(Pattern::Compile(
      request["pattern"].String(),
      {.is_literal = IsTrue(request["literal"]), .ignores_case = IsTrue(request["ignore_case"])}));
  Page page(request, "matches");
  const std::string path = request.Path();
  if (const Result<UniqueFd> file = OpenFile(path)) {
    TRY(FileSearch(request, pattern, page, path).Run(file->get()));
    return page.Finish();
  }
  TRY(WalkMatching(request, "glob", page, [&](const Visit& entry) -> Result<> {
    if (entry.type != DT_REG) return {};
    const Result<UniqueFd> file =
        Open(entry.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, entry.parent);
    return file ? FileSearch(request, pattern, page, entry.path).Run(file->get()) : Result<>();
  }));
  return page.Finish();
}

}  // namespace sandlot::agent
