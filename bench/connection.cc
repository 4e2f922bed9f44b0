#include "connection.h"

#include <fmt/core.h>

namespace sandlot::bench {

Result<std::string> Connection::Fetch(ClientRequest request) {
  request.url = fmt::format("http://127.0.0.1:{}{}", port_, request.url);
  request.headers.emplace_back("Authorization", fmt::format("Bearer {}", kApiKey));
  ClientReply reply = TRY(client_.Fetch(request));
  if (reply.status != 200) return Fail(std::move(reply.body));
  return std::move(reply.body);
}

Result<Json> Connection::Post(const std::string& target, std::string_view body) {
  constexpr std::size_t kDepth = 8;
  return Json::Parse(TRY(Fetch({.method = "POST", .url = target, .body = std::string(body)})),
                     kDepth);
}

}  // namespace sandlot::bench
