#include "api/ide/ticket.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot::ide {
namespace {

constexpr Seconds kLeeway{5};  // For clocks that differ.
constexpr std::size_t kDeepestClaims = 8;

std::unexpected<Error> BadTicket(std::string_view why) {
  return Fail(fmt::format("the ticket {}", why), ErrorKind::kUnauthorized);
}

Result<Json> DecodeObject(std::string_view part) {
  Result<Json> json = Json::Parse(FromBase64Url(part).value_or(""), kDeepestClaims);
  return json && json->is(Json::Kind::kObject) ? json : BadTicket("is malformed");
}

}  // namespace

Result<Ticket> Ticket::Open(std::string_view secret, std::string_view token, WallTime now) {
  if (token.empty()) return BadTicket("is missing");
  const std::size_t first_dot = token.find('.');
  const std::size_t last_dot = token.rfind('.');
  if (first_dot == last_dot) return BadTicket("is malformed");
  const std::string_view covered = token.substr(0, last_dot);
  if (!SecretsMatch(Base64Url(HmacSha256(secret, covered)), token.substr(last_dot + 1)))
    return BadTicket("was not signed with agent_proxy.secret");
  if (TRY(DecodeObject(covered.substr(0, first_dot)))["alg"].String() != "HS256")
    return BadTicket("must name the algorithm HS256");

  const Json claims = TRY(DecodeObject(covered.substr(first_dot + 1)));
  const std::optional<double> expiry = ParseNumber<double>(claims["exp"].text());
  if (!expiry) return BadTicket("has no exp");
  if (Seconds(*expiry) + kLeeway < now.time_since_epoch()) return BadTicket("has expired");
  const std::string permission = claims["permission"].String();
  if (permission != "read" && permission != "write") return BadTicket("has no permission");
  JsonWriter holder;
  holder.BeginObject();
  for (const char* name : {"sourceType", "sourceId", "userId", "chatId", "teamId"}) {
    if (!claims[name].is(Json::Kind::kString)) return BadTicket(fmt::format("has no {}", name));
    holder.Member(name, claims[name]);
  }
  return Ticket{.channel = claims["channel"].String(),
                .may_write = permission == "write",
                .holder = holder.EndObject().TakeJson()};
}

}  // namespace sandlot::ide
