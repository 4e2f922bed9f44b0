// JSON-RPC 2.0 as FastGPT's editor speaks it. A request or a reply may hold a whole file.
#pragma once

#include <optional>

#include "api/ide/browser_socket.h"
#include "api/ide/sandbox.h"

namespace sandlot::ide {

enum class RpcCode : std::int16_t {
  kStaleFile = -32001,
  kReadOnly = -32003,
  kFileTooLarge = -32004,
  kUnknownMethod = -32601,
  kFailed = -32603,
};

struct FileContent {
  std::string bytes;
  std::string etag;
};

std::string EtagOf(std::string_view sha256_hex);

// All that takes time with a large message is done in making this, so that a thread can do it.
struct RpcRequest {
  // Nothing for a message that cannot be answered.
  static std::optional<RpcRequest> Parse(std::string message);

  Json id;
  std::string method;
  Result<Json> params;  // All but the next.
  Result<FileContent> content;
};

// Sends no faster than the browser reads. Once it has been ended, more calls do nothing.
class RpcReply {
 public:
  RpcReply(BrowserSocket& socket, Json id, Callback on_sent);

  void Finish(const Result<Json>& result);
  void Refuse(RpcCode code, std::string_view message);

  // For a result that comes in pieces, in place of Finish. `closing` would make it whole JSON after
  // any piece, in case it must be refused when some of it has been sent.
  void Begin(std::string_view opening, std::string_view closing);
  void Write(std::string_view piece);
  void End(std::string_view last_piece);
  bool has_room() const;

  void Flush();  // For when the socket has room.
  Callback on_room;

 private:
  std::string Head() const;

  BrowserSocket& socket_;
  Json id_;
  Callback on_sent_;
  std::string text_;
  std::size_t sent_ = 0;  // Of that.
  std::string closing_;
  bool has_sent_any_ = false;
  bool is_whole_ = false;
};

// What a method is given. It outlives the method's operation.
struct RpcCall {
  // From the workspace's top, and normal.
  Result<std::string> Path(std::string_view name = "path") const;
  Result<std::uint64_t> Count(std::string_view name, std::uint64_t usual) const;

  Sandbox& sandbox;
  std::uint64_t largest_reply = 0;
  Json params;
  Result<FileContent> content;
  std::shared_ptr<Allowance> allowance;
  RpcReply reply;
};

// Null if it has replied already.
using RpcStarted = Result<std::unique_ptr<Operation>>;

}  // namespace sandlot::ide
