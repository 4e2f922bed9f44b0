// MCP over stdio. Each line is one POST to a daemon's /mcp, which does all the rest.

#include <fmt/core.h>

#include <future>
#include <iostream>
#include <list>
#include <mutex>

#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/message_socket.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/daemon_client.h"
#include "workspace/calls.h"

namespace sandlot {
namespace {

constexpr std::size_t kDeepestMcpMessage = 64;
constexpr std::size_t kMostMcpCalls = 128;  // More wait their turn.

std::string McpTarget(const McpCommandOptions& options) {
  std::string target = "/mcp";
  for (const auto& [name, value] :
       {std::pair{"app", options.app}, {"user", options.user}, {"chat", options.chat}}) {
    if (!value.empty())
      target +=
          fmt::format("{}{}={}", target.contains('?') ? '&' : '?', name, PercentEncode(value));
  }
  return target;
}

class StdioBridge {
 public:
  StdioBridge(const Settings& settings, const McpCommandOptions& options)
      : settings_(settings), url_(options.url), target_(McpTarget(options)) {}

  // At the end of the input, requests that are under way are still answered.
  int Run() {
    // Only a warning, since the daemon may yet come.
    const Result<> pinged = Post(R"({"jsonrpc":"2.0","id":0,"method":"ping"})", -1, nullptr);
    if (!pinged) Warn(pinged.error());
    for (std::string line; std::getline(std::cin, line);) {
      if (!Trim(line).empty()) Take(std::move(line));
    }
    for (Pending& call : pending_) call.done.wait();
    return !pinged || has_failed_ ? 1 : 0;
  }

 private:
  struct Pending {
    std::string id;
    SocketPair wanted;  // Closing our end hangs up on the daemon.
    std::future<void> done;
  };

  void Take(std::string line) {
    const Json message = Json::Parse(line, kDeepestMcpMessage).value_or(Json());
    if (message["method"].String() == "notifications/cancelled") {
      // Hanging up works whichever replica has the call, but takes up to a second.
      for (Pending& call : pending_) {
        if (call.id == message["params"]["requestId"].text()) call.wanted.ours = {};
      }
    }
    do {
      pending_.remove_if([](const Pending& call) {
        return call.done.wait_for(Seconds()) == std::future_status::ready;
      });
    } while (pending_.size() >= kMostMcpCalls && ::usleep(1000) == 0);
    Pending& call = pending_.emplace_back(std::string(message["id"].text()), MakeMessageSockets());
    call.done = std::async(std::launch::async, &StdioBridge::Relay, this, std::move(line),
                           message["id"], call.wanted.theirs.get());
  }

  void Relay(std::string line, const Json& id, int wanted) {
    const Result<> posted = Post(std::move(line), wanted, [&](std::string_view message) {
      if (!IsHungUp(wanted)) Print(message);
    });
    if (posted || IsHungUp(wanted)) return;
    has_failed_ = true;
    Warn(posted.error());
    if (id.is(Json::Kind::kNull)) return;
    JsonWriter json;
    json.BeginObject().Member("jsonrpc", "2.0").Member("id", id).Key("error").BeginObject();
    json.Member("code", -32603).Member("message", ToUtf8(posted.error().message));
    Print(json.EndObject().EndObject().Take());
  }

  // Fails unless the daemon has answered the message itself.
  Result<> Post(std::string message, int wanted,
                const std::function<void(std::string_view)>& take) {
    std::string unread;
    const auto take_events = [&](std::string_view bytes) -> Result<> {
      constexpr std::string_view kData = "data: ";
      unread += bytes;
      if (!bytes.contains('\n')) return {};
      for (std::size_t end = 0; (end = unread.find('\n')) != unread.npos;
           unread.erase(0, end + 1)) {
        if (take && unread.starts_with(kData))
          take(unread.substr(kData.size(), end - kData.size()));
      }
      return {};
    };
    DaemonClient client = TRY(BorrowClient());
    const Result<ClientReply> reply =
        client.Fetch({.method = "POST",
                      .url = target_,
                      .headers = {{"Content-Type", "application/json"},
                                  {"Accept", "application/json, text/event-stream"},
                                  {"Mcp-Session-Id", session_}},
                      .body = std::move(message),
                      .on_body = take_events,
                      .streams_any_status = true,
                      .watched = wanted});
    if (!reply) {
      return Fail(
          fmt::format("no answer from the Sandlot daemon at {}. Start it with `sandlot "
                      "serve`, or give its address with --url",
                      reply.error().message));
    }
    GiveBack(std::move(client));
    if (unread.empty() && reply->status / 100 == 2) return {};
    // What is left is a plain reply, which has no line break. A refusal of the POST has no id.
    const Json json = Json::Parse(unread, kDeepestMcpMessage).value_or(Json());
    const bool is_ours = json.is(Json::Kind::kArray) || json["jsonrpc"].String() == "2.0";
    if (!is_ours || (json["id"].is(Json::Kind::kNull) && reply->status > 400))
      return RefusalIn(unread);
    if (take) take(unread);
    return {};
  }

  Result<DaemonClient> BorrowClient() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return DaemonClient::For(settings_, {.url = url_});
    DaemonClient client = std::move(idle_.back());
    idle_.pop_back();
    return client;
  }

  void GiveBack(DaemonClient client) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(client));
  }

  void Print(std::string_view message) {
    const std::lock_guard lock(printing_);
    // If nobody reads on, leaving ends the calls.
    if (!WriteAll(STDOUT_FILENO, fmt::format("{}\n", message), "the output")) ::_exit(1);
  }

  static void Warn(const Error& error) { fmt::print(stderr, "sandlot: {}\n", error.message); }

  const Settings& settings_;
  std::string url_;
  std::string target_;
  std::string session_ = RandomHex(16);
  std::mutex mutex_;
  std::vector<DaemonClient> idle_;  // Each keeps its connection.
  std::mutex printing_;
  std::atomic<bool> has_failed_ = false;
  std::list<Pending> pending_;
};

}  // namespace

Result<int> McpCommand(const Settings& settings, const McpCommandOptions& options) {
  for (const auto& [name, value] :
       {std::pair{"--app", options.app}, {"--user", options.user}, {"--chat", options.chat}}) {
    if (!value.empty()) TRY(CheckOwnerName(value, name));
  }
  return StdioBridge(settings, options).Run();
}

}  // namespace sandlot
