#include <fmt/core.h>

#include <algorithm>

#include "api/ide/methods.h"
#include "base/text.h"
#include "base/wall_time.h"
#include "workspace/transfers.h"

namespace sandlot::ide {
namespace {

constexpr std::size_t kEntriesOfPage = 10'000;
constexpr std::size_t kMostPages = 10;
constexpr MiB kLargestListing{32};
constexpr std::uint64_t kUsualLevel = 20;
constexpr std::uint64_t kDeepestLevel = 50;
constexpr std::uint64_t kLevelOfLargeTree = 3;

struct Node {
  std::string name;
  std::string path;  // From the directory that is listed.
  bool is_directory = false;
  std::uint64_t size = 0;
  std::int64_t mtime = 0;
  std::vector<Node> children;
};

struct Listed {
  std::string top;
  std::uint64_t last_level = 0;  // That of the top's own entries is 0.
  std::vector<Json> pages;
};

Node NodeOf(const Json& entry, std::string_view path) {
  const WallTime modified = ParseTime(entry["modified_at"].String()).value_or(WallTime());
  const auto mtime = std::chrono::floor<std::chrono::seconds>(modified).time_since_epoch();
  return {.name = std::string(path.substr(path.rfind('/') + 1)),
          .path = std::string(path),
          .is_directory = entry["type"].String() == "directory",
          .size = ParseNumber<std::uint64_t>(entry["size"].text()).value_or(0),
          .mtime = std::max<std::int64_t>(mtime.count(), 0)};
}

// A directory comes just before what is in it. An entry that is out of place is dropped: the files
// changed between two pages, or the guest made it up.
std::vector<Node> TreeOf(const Listed& listed) {
  const std::string prefix = listed.top.empty() ? "" : listed.top + "/";
  Node top;
  std::vector<Node*> open{&top};
  for (const Json& page : listed.pages) {
    std::size_t count = 0;
    for (auto entries = page["entries"].Items(); auto entry = entries.Next();) {
      if (++count > kEntriesOfPage) break;
      const std::string whole = entry->value["path"].String();
      if (!whole.starts_with(prefix)) continue;
      const std::string_view path = std::string_view(whole).substr(prefix.size());
      const std::size_t level = std::ranges::count(path, '/');
      if (level >= open.size() || level > listed.last_level) continue;
      if (level > 0 && open[level]->path != path.substr(0, path.rfind('/'))) continue;
      open.resize(level + 1);
      Node& node = open.back()->children.emplace_back(NodeOf(entry->value, path));
      if (node.is_directory) open.push_back(&node);
    }
  }
  return std::move(top.children);
}

void WriteNodes(JsonWriter& json, std::vector<Node>& nodes, std::uint64_t level,
                std::uint64_t last_level) {
  std::ranges::stable_sort(nodes, {}, [](const Node& node) {
    return std::pair(!node.is_directory, AsciiLower(node.name));
  });
  json.BeginArray();
  for (Node& node : nodes) {
    json.BeginObject().Member("name", node.name);
    json.Member("type", node.is_directory ? "directory" : "file").Member("size", node.size);
    json.Member("mtime", node.mtime).Member("path", node.path).Member("level", level);
    if (node.is_directory) json.Member("loaded", level < last_level);
    if (node.is_directory && level < last_level)
      WriteNodes(json.Key("children"), node.children, level + 1, last_level);
    json.EndObject();
  }
  json.EndArray();
}

Json DescribeTree(const Listed& listed) {
  std::vector<Node> nodes = TreeOf(listed);
  JsonWriter json;
  WriteNodes(json.BeginObject().Key("files"), nodes, 0, listed.last_level);
  json.Key("expandedPaths").BeginArray();
  if (std::ranges::any_of(nodes,
                          [](const Node& n) { return n.is_directory && n.name == "skills"; }))
    json.Value("skills");
  return json.EndArray().EndObject().TakeJson();
}

Json DescribeDirectory(const Listed& listed) {
  JsonWriter json;
  json.BeginArray();
  for (const Node& node : TreeOf(listed)) {
    json.BeginObject().Member("name", node.name).Member("is_dir", node.is_directory);
    json.Member("size", node.size).Member("mtime", node.mtime).EndObject();
  }
  return json.EndArray().TakeJson();
}

// Gathers the agent's pages, and leaves the reading of them to a thread.
class Listing final : public Operation {
 public:
  using Describe = Json (*)(const Listed&);

  static RpcStarted Begin(RpcCall& call, Listed wanted, Json excluded, Describe describe) {
    auto listing =
        std::make_unique<Listing>(call, std::move(wanted), std::move(excluded), describe);
    TRY(listing->AskFrom(0));
    return listing;
  }

  Listing(RpcCall& call, Listed wanted, Json excluded, Describe describe)
      : call_(call),
        listed_(std::move(wanted)),
        excluded_(std::move(excluded)),
        describe_(describe) {}

 private:
  Result<> AskFrom(std::uint64_t offset) {
    JsonWriter members;
    members.BeginObject().Member("path", listed_.top).Member("depth", listed_.last_level + 1);
    members.Member("exclude", excluded_).Member("offset", offset).Member("limit", kEntriesOfPage);
    stage_ =
        AwaitResult(TRY(call_.sandbox.Call("list", members)), [this](const Result<Json>& page) {
          if (const Result<> taken = Take(page); !taken)
            call_.reply.Finish(std::unexpected(taken.error()));
        });
    return {};
  }

  Result<> Take(const Result<Json>& page) {
    bytes_ += listed_.pages.emplace_back(TRY(page)).text().size();
    const auto next = ParseNumber<std::uint64_t>((*page)["next_offset"].text());
    if (bytes_ > kLargestListing.bytes() || (next && listed_.pages.size() == kMostPages))
      return AskForLess();
    TRY(call_.allowance->Cover(bytes_));
    if (next) return AskFrom(*next);
    stage_ = call_.sandbox.context().workers.Run(
        [describe = describe_, listed = std::move(listed_), held = call_.allowance] {
          return describe(listed);
        },
        [this](const Json& result) { call_.reply.Finish(result); });
    return {};
  }

  // The editor asks for a directory that is not loaded when it is opened.
  Result<> AskForLess() {
    if (listed_.last_level == 0) {
      return Fail(fmt::format("the directory has more than {} entries, or {} MiB of them",
                              kMostPages * kEntriesOfPage, kLargestListing.count),
                  ErrorKind::kTooLarge);
    }
    listed_.last_level = std::min(listed_.last_level / 2, kLevelOfLargeTree);
    listed_.pages.clear();
    bytes_ = 0;
    return AskFrom(0);
  }

  RpcCall& call_;
  Listed listed_;
  Json excluded_;
  Describe describe_;
  std::size_t bytes_ = 0;
  std::unique_ptr<Operation> stage_;
};

}  // namespace

RpcStarted ReadDirectory(RpcCall& call) {
  std::string top = TRY(call.Path());
  return Listing::Begin(call, {.top = std::move(top)}, Json(), DescribeDirectory);
}

RpcStarted ReadTree(RpcCall& call) {
  std::string top = call.params["path"].is(Json::Kind::kNull) ? "" : TRY(call.Path());
  const std::uint64_t level = std::min(TRY(call.Count("maxDepth", kUsualLevel)), kDeepestLevel);
  const Json names = call.params["excludeNames"];
  return Listing::Begin(
      call, {.top = std::move(top), .last_level = level},
      names.is(Json::Kind::kNull) ? Json::FromTrustedText(R"([".DS_Store"])") : names,
      DescribeTree);
}

}  // namespace sandlot::ide
