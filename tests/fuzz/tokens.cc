// Tickets, preview links, the base64 that they are in, and the URLs that name a workspace.

#include "api/ide/app_client.h"
#include "api/ide/ticket.h"
#include "api/preview/link.h"
#include "base/crypto.h"
#include "base/text.h"
#include "fuzz/fuzz.h"
#include "run/scalars.h"

namespace sandlot::fuzz {
namespace {

constexpr std::string_view kTokenKey = "0123456789abcdef";
constexpr WallTime kOpenedAt{std::chrono::seconds(1000)};
constexpr std::string_view kHeaderAndClaims =
    R"({"alg":"HS256"})"
    "\n"
    R"({"sourceType":"app","sourceId":"a","userId":"u","chatId":"","teamId":"t",)"
    R"("channel":"fs","permission":"read","exp":1e3})";

std::string TicketFor(std::string_view header_and_claims) {
  std::string covered = Base64Url(TakeLine(header_and_claims));
  covered += "." + Base64Url(header_and_claims);
  return covered + "." + Base64Url(HmacSha256(kTokenKey, covered));
}

bool CheckForgedTicket(std::string_view input) {
  static const std::string genuine = TicketFor(kHeaderAndClaims);
  const Result<ide::Ticket> ticket = ide::Ticket::Open(kTokenKey, input, kOpenedAt);
  Require(input == genuine ? ticket.has_value() : Is(ticket, ErrorKind::kUnauthorized));
  return ticket.has_value();
}

bool CheckSignedTicket(std::string_view input) {
  const Result<ide::Ticket> ticket = ide::Ticket::Open(kTokenKey, TicketFor(input), kOpenedAt);
  if (!ticket) return false;
  Require(JsonIn(TakeLine(input))["alg"].String() == "HS256");
  const Json claims = JsonIn(input);
  Require(ParseNumber<double>(claims["exp"].text()) > 994.9);
  Require(ticket->may_write == (claims["permission"].String() == "write"));
  Require(JsonIn(ticket->holder.text())["userId"].text() == claims["userId"].text());
  return true;
}

// No two links are alike, so the input is an edit of one: where, how much goes, and what comes.
bool CheckForgedLink(std::string_view input) {
  static const std::string genuine = PreviewLink{.expires_at = WallTime::max()}.Token(kTokenKey);
  if (input.size() < 2) return false;
  std::string token = genuine;
  token.replace(static_cast<unsigned char>(input[0]) % (token.size() + 1),
                static_cast<unsigned char>(input[1]), input.substr(2));
  const Result<PreviewLink> link = PreviewLink::Open(kTokenKey, token);
  Require(token == genuine ? link.has_value() : Is(link, ErrorKind::kForbidden));
  return link.has_value();
}

bool CheckSealedLink(std::string_view input) {
  PreviewLink link{.project = ToUtf8(TakeLine(input)),
                   .path = ToUtf8(TakeLine(input)),
                   .is_directory = input.ends_with('/'),
                   .port = ParseNumber<std::uint16_t>(input).value_or(0),
                   .expires_at = WallTime::max()};
  const std::string token = link.Token(kTokenKey);
  const PreviewLink opened = PreviewLink::Open(kTokenKey, token).value();
  Require(opened.project == link.project && opened.path == link.path && opened.port == link.port &&
          opened.is_directory == link.is_directory && opened.expires_at == link.expires_at);
  Require(IsPlainName(token, "-_", token.size()) && !PreviewLink::Open("another key", token));
  link.expires_at = kOpenedAt;
  Require(!PreviewLink::Open(kTokenKey, link.Token(kTokenKey)));
  return true;
}

bool CheckBase64(std::string_view input) {
  Require(FromBase64Url(Base64Url(input)) == input && FromBase64(Base64(input)) == input);
  Require(AsBase64(Base64Url(input)) == Base64(input));
  const std::optional<std::string> bytes = FromBase64Url(input);
  if (bytes) Require(AsBase64(input) == Base64(*bytes) && FromBase64(std::string(input)) == bytes);
  return bytes.has_value();
}

bool CheckSandboxUrl(std::string_view input) {
  const Result<std::string> id = ide::WorkspaceIdIn(input);
  if (id) Require(IsPlainName(*id, "_", input.size()) && input.contains(id->substr(3)));
  return id.has_value();
}

}  // namespace

Target TokensTarget() {
  const std::string genuine = TicketFor(kHeaderAndClaims);
  return {
      {"ForgedTicket", CheckForgedTicket, {genuine, genuine + "x"}},
      {"SignedTicket", CheckSignedTicket, {std::string(kHeaderAndClaims)}},
      {"ForgedLink", CheckForgedLink, {"\0\0"s, "\x10\1A", "\5\0 "s}},
      {"SealedLink", CheckSealedLink, {"p\nd/\"表\"\n/", "p\n\n8080"}},
      {"Base64", CheckBase64, {"YWI-_w"}},
      {"SandboxUrl",
       CheckSandboxUrl,
       {"http://a.test/sandboxes/ws_0af/proxy/1318", "https://devbox-0af-1319.a.test/"}},
  };
}

}  // namespace sandlot::fuzz
