#include "api/ide/ticket.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "api/ide/app_client.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot::ide {
namespace {

constexpr std::string_view kSharedSecret = "0123456789abcdef0123456789abcdef";
constexpr std::string_view kClaims =
    R"({"sourceType":"app","sourceId":"a","userId":"u","chatId":"","teamId":"t",)"
    R"("channel":"fs","permission":"read","exp":1000})";

std::string SignTicket(std::string_view claims, std::string_view header = R"({"alg":"HS256"})") {
  const std::string covered = Base64Url(header) + "." + Base64Url(claims);
  return covered + "." + Base64Url(HmacSha256(kSharedSecret, covered));
}

Result<Ticket> OpenTicket(std::string_view token, double now = 1000) {
  return Ticket::Open(kSharedSecret, token, Later(WallTime(), Seconds(now)));
}

std::string RefusalOf(const Result<Ticket>& ticket) {
  return Is(ticket, ErrorKind::kUnauthorized) ? ticket.error().message : "";
}

TEST(Ticket, HoldsUntilFiveSecondsAfterItExpires) {
  const Ticket ticket = OpenTicket(SignTicket(kClaims), 1005).value();
  EXPECT_EQ(ticket.channel, "fs");
  EXPECT_FALSE(ticket.may_write);
  EXPECT_EQ(ticket.holder.text(),
            R"({"sourceType":"app","sourceId":"a","userId":"u","chatId":"","teamId":"t"})");
  EXPECT_EQ(RefusalOf(OpenTicket(SignTicket(kClaims), 1005.01)), "the ticket has expired");
}

TEST(Ticket, NoByteCanBeChangedOrLeftOff) {
  const std::string token = SignTicket(kClaims);
  for (std::size_t at = 0; at < token.size(); ++at) {
    std::string changed = token;
    changed[at] ^= 1;
    EXPECT_NE(RefusalOf(OpenTicket(changed)), "") << at;
    EXPECT_NE(RefusalOf(OpenTicket(token.substr(0, at))), "") << at;
  }
}

TEST(Ticket, NeedsItsAlgorithmAndEveryClaim) {
  using testing::HasSubstr;
  for (const char* header : {R"({"alg":"none"})", R"({"alg":"HS512"})", "{}"})
    EXPECT_THAT(RefusalOf(OpenTicket(SignTicket(kClaims, header))), HasSubstr("HS256"));
  for (const char* name :
       {"sourceType", "sourceId", "userId", "chatId", "teamId", "permission", "exp"})
    EXPECT_THAT(RefusalOf(OpenTicket(SignTicket(ReplaceAll(kClaims, name, "x")))), HasSubstr(name));
  for (const char* claims : {"", "[]", "{"})
    EXPECT_THAT(RefusalOf(OpenTicket(SignTicket(claims))), HasSubstr("malformed"));
}

TEST(SandboxUrl, NamesAWorkspaceInEitherProvidersForm) {
  for (const char* url :
       {"http://host/sandboxes/ws_0af/proxy/1318", "https://[::1]:1/a/sandboxes/ws_0af/proxy/1319/",
        "http://devbox-1-2.host/sandboxes/ws_0af/proxy/1318", "http://devbox-0af-1318.a-b.c:8090",
        "https://devbox-0af-1319.localhost/"})
    EXPECT_EQ(WorkspaceIdIn(url).value_or(""), "ws_0af") << url;
  for (const char* url : {"", "ws_0af", "http://host/sandboxes/ws_/proxy/1318",
                          "http://host/sandboxes/0af/proxy/1318", "http://devbox-xyz-1318.host",
                          "http://host/devbox-0af-1318.host", "http://host:44772/proxy/1318"})
    EXPECT_FALSE(WorkspaceIdIn(url)) << url;
}

}  // namespace
}  // namespace sandlot::ide
