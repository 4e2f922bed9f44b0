#include "api/ide/rpc.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"
#include "workspace/calls.h"

namespace sandlot::ide {
namespace {

constexpr std::size_t kDeepestRpc = 16;
constexpr std::size_t kLongestId = 1024;
constexpr MiB kLargestParams{1};
constexpr std::size_t kFragmentBytes = 1 << 20;

// Piece by piece, since decoding makes copies.
Result<FileContent> DecodeContent(const Json& value) {
  constexpr std::size_t kPiece = 64 << 10;
  if (!value.is(Json::Kind::kString)) return Invalid("content must be a string");
  const std::string unescaped = value.text().contains('\\') ? value.String() : "";
  const std::string_view text =
      unescaped.empty() ? value.text().substr(1, value.text().size() - 2) : unescaped;
  FileContent content;
  content.bytes.reserve(text.size() / 4 * 3);
  for (std::size_t at = 0; at < text.size(); at += kPiece) {
    const std::string_view piece = text.substr(at, kPiece);
    const std::optional<std::string> bytes = FromBase64(std::string(piece));
    if (!bytes || Base64(*bytes) != piece || content.bytes.size() % 3 != 0)
      return Invalid("content is not base64");
    content.bytes += *bytes;
  }
  content.etag = EtagOf(Sha256Hex(content.bytes));
  return content;
}

// A copy, which does not keep the whole message in memory.
Result<Json> WithoutContent(const Json& params) {
  if (params.is(Json::Kind::kArray)) return Invalid("params must be an object");
  JsonWriter json;
  json.BeginObject();
  std::size_t size = 0;
  for (auto members = params.Items(); auto member = members.Next();) {
    if (member->name == "content") continue;
    size += member->name.size() + member->value.text().size();
    if (size > kLargestParams.bytes())
      return Invalid(fmt::format("params may have {} MiB besides content", kLargestParams.count));
    json.Member(member->name, member->value);
  }
  return json.EndObject().TakeJson();
}

}  // namespace

std::string EtagOf(std::string_view sha256_hex) { return fmt::format("sha256:{}", sha256_hex); }

std::optional<RpcRequest> RpcRequest::Parse(std::string message) {
  const Json json = Json::Parse(std::move(message), kDeepestRpc).value_or(Json());
  const Json id = json["id"];
  const Json method = json["method"];
  if (id.is(Json::Kind::kNull) || id.text().size() > kLongestId || !method.is(Json::Kind::kString))
    return std::nullopt;
  const Json params = json["params"];
  return RpcRequest{.id = Json::FromTrustedText(std::string(id.text())),
                    .method = Abbreviate(ToUtf8(method.String()), 100),
                    .params = WithoutContent(params),
                    .content = DecodeContent(params["content"])};
}

RpcReply::RpcReply(BrowserSocket& socket, Json id, Callback on_sent)
    : socket_(socket), id_(std::move(id)), on_sent_(std::move(on_sent)) {}

std::string RpcReply::Head() const {
  return fmt::format(R"({{"jsonrpc":"2.0","id":{})", id_.text());
}

void RpcReply::Finish(const Result<Json>& result) {
  if (!result) return Refuse(RpcCode::kFailed, result.error().message);
  Begin("", "");
  End(result->text());
}

void RpcReply::Refuse(RpcCode code, std::string_view message) {
  if (std::exchange(is_whole_, true)) return;
  // What has been sent cannot be taken back. The editor looks for an error first.
  text_ = has_sent_any_ ? text_ + closing_ : Head();
  JsonWriter error;
  error.BeginObject().Member("code", std::to_underlying(code)).Member("message", ToUtf8(message));
  text_ += fmt::format(R"(,"error":{}}})", error.EndObject().Take());
  Flush();
}

void RpcReply::Begin(std::string_view opening, std::string_view closing) {
  if (is_whole_) return;
  text_ = fmt::format(R"({},"result":{})", Head(), opening);
  closing_ = closing;
}

void RpcReply::Write(std::string_view piece) {
  if (is_whole_) return;
  text_.erase(0, std::exchange(sent_, 0)).append(piece);
  Flush();
}

void RpcReply::End(std::string_view last_piece) {
  if (std::exchange(is_whole_, true)) return;
  text_.reserve(text_.size() + last_piece.size() + 1);
  text_.append(last_piece).append("}");
  Flush();
}

bool RpcReply::has_room() const { return text_.size() - sent_ < kFragmentBytes; }

void RpcReply::Flush() {
  while (on_sent_ && !socket_.is_full() && (is_whole_ || !has_room())) {
    const std::string_view fragment = std::string_view(text_).substr(sent_, kFragmentBytes);
    sent_ += fragment.size();
    has_sent_any_ = true;
    const bool is_last = is_whole_ && sent_ == text_.size();
    socket_.Send(WebSocket::Kind::kText, fragment, is_last);
    if (is_last) std::exchange(on_sent_, nullptr)();
  }
  if (!is_whole_ && has_room() && on_room) on_room();
}

Result<std::string> RpcCall::Path(std::string_view name) const {
  if (!params[name].is(Json::Kind::kString))
    return Invalid(fmt::format("{} must be a string", name));
  const std::string path = params[name].String();
  if (!IsUtf8(path)) return Invalid(fmt::format("{} is not UTF-8", name));
  if (path.starts_with('/'))
    return Invalid(fmt::format("{} must be relative to the workspace", Quoted(path)));
  return NormalizePath(path);
}

Result<std::uint64_t> RpcCall::Count(std::string_view name, std::uint64_t usual) const {
  if (params[name].is(Json::Kind::kNull)) return usual;
  if (const auto count = ParseNumber<std::uint64_t>(params[name].text())) return *count;
  return Invalid(fmt::format("{} must be a whole number that is not negative", name));
}

}  // namespace sandlot::ide
