// What the doors for other products need that is a pure function.

#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "base/crypto.h"
#include "cli/foreign_values.h"
#include "cli/settings.h"
#include "egress/socks.h"
#include "project/signature.h"

namespace sandlot {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

Result<Settings> LoadAs(const std::string& platform, const std::vector<std::string>& environment) {
  return LoadSettings("", environment, platform);
}

template <class T>
std::string CauseIn(const Result<T>& result) {
  return result ? "accepted" : result.error().message;
}

TEST(PlatformSettings, OursOverrideTheirsAndAnEmptyOneIsNotSet) {
  const Settings settings = LoadAs("fastgpt", {"SANDBOX_TOKEN=a", "SANDBOX_MAX_MEMORY_MB=512",
                                               "SANDBOX_POOL_SIZE=", "SANDBOX_MAX_TIMEOUT=1500",
                                               "SANDLOT_FASTGPT_TIMEOUT_SECONDS=9"})
                                .value();
  EXPECT_EQ(settings.listen, "0.0.0.0:3000");
  EXPECT_EQ(settings.fastgpt.memory.count, 562);
  EXPECT_EQ(settings.fastgpt.pool_size, 0);
  EXPECT_EQ(settings.fastgpt.timeout, Seconds(9));
  EXPECT_EQ(LoadAs("dify", {"WORKER_TIMEOUT=0"})->dify.timeout, Seconds(5));
  EXPECT_EQ(LoadAs("dify", {"SANDLOT_SERVER_LISTEN=[::1]", "SANDBOX_PORT=9"})->listen, "[::1]:9");
  EXPECT_FALSE(LoadAs("dify", {"SANDLOT_API_KEY=a"})->platform.is_open);
  EXPECT_EQ(LoadAs("", {"SANDBOX_MAX_MEMORY_MB=512"})->fastgpt.memory.count, 306);
}

TEST(PlatformSettings, NamesTheirVariableWhenItIsWrong) {
  EXPECT_THAT(CauseIn(LoadAs("fastgpt", {"SANDBOX_POOL_SIZE=101"})),
              HasSubstr("SANDBOX_POOL_SIZE must be a whole number from 1 to 100"));
  EXPECT_THAT(CauseIn(LoadAs("fastgpt", {"SANDBOX_MAX_TIMEOUT=1s"})),
              HasSubstr("SANDBOX_MAX_TIMEOUT"));
  EXPECT_THAT(CauseIn(LoadAs("fastgpt", {"SANDBOX_TOKEN=a b"})), HasSubstr("SANDBOX_TOKEN"));
  EXPECT_THAT(CauseIn(LoadAs("fastgpt", {"HTTPS_PROXY=https://a"})), HasSubstr("HTTPS_PROXY must"));
  EXPECT_THAT(CauseIn(LoadAs("dify", {"ENABLE_NETWORK=maybe"})), HasSubstr("ENABLE_NETWORK must"));
}

TEST(PlatformSettings, PrivateAddressesDoNotTakeInLoopbackOrMetadata) {
  const EgressPolicy policy =
      EgressPolicy::From(LoadAs("fastgpt", {"CHECK_INTERNAL_IP=false"})->network).value();
  const auto is_allowed = [&](const std::string& text) {
    return !policy.JudgeAddress("host", Address::Parse(text).value_or(Address()));
  };
  for (const char* text : {"10.1.2.3", "192.168.0.1", "100.64.0.1", "fd12::1", "1.1.1.1"})
    EXPECT_TRUE(is_allowed(text)) << text;
  for (const char* text : {"127.0.0.1", "0.0.0.0", "::1", "169.254.169.254", "100.100.100.200",
                           "fd00:ec2::254", "::ffff:100.100.100.200"})
    EXPECT_FALSE(is_allowed(text)) << text;
  EXPECT_TRUE(policy.JudgeName("kubernetes.default.svc"));
}

Result<Requirements> RequirementsIn(std::string_view text) {
  const std::string path = testing::TempDir() + "sandlot-" + std::to_string(::getpid()) + ".txt";
  std::ofstream(path) << text;
  Result<Requirements> read = ReadRequirements(path);
  ::unlink(path.c_str());
  return read;
}

TEST(Requirements, AreReadAsPipWouldOrRefused) {
  const Requirements read = RequirementsIn(
                                "-i https://a/b\r\n--trusted-host a\n\n  a[x]==1 # note\nb; "
                                "os_name == 'posix'\nhttps://a/c.whl#sha256=1")
                                .value();
  EXPECT_EQ(read.index, "https://a/b");
  EXPECT_THAT(read.packages,
              ElementsAre("a[x]==1", "b; os_name == 'posix'", "https://a/c.whl#sha256=1"));
  EXPECT_THAT(CauseIn(RequirementsIn("-r other.txt")), HasSubstr("-r other.txt"));
  EXPECT_THAT(CauseIn(RequirementsIn("a==1 \\\n --hash=sha256:1")), HasSubstr("only --index-url"));
  EXPECT_THAT(CauseIn(RequirementsIn("\xFF\xFEz")), HasSubstr("not UTF-8"));
}

TEST(SocksHandshake, TakesItsRepliesInAnyPiecesAndNothingAfterThem) {
  std::mt19937 random(7);
  for (const std::string& bound : {"\1abcd"s, "\3\2ab"s, "\4"s + std::string(16, 'a')}) {
    SocksHandshake handshake("me:p:w", {.host = "1.2.3.4", .port = 443});
    std::string replies = "\5\2\1\0\5\0\0"s + bound + "ppTHE SERVER'S";
    std::string sent;
    while (handshake.wanted() > 0) {
      sent += handshake.TakeOutput();
      const std::size_t size = 1 + (random() % handshake.wanted());
      ASSERT_TRUE(handshake.Take(replies.substr(0, size)));
      replies.erase(0, size);
    }
    EXPECT_EQ(sent, "\5\2\0\2\1\2me\3p:w\5\1\0\1\1\2\3\4\1\xBB"s);
    EXPECT_EQ(replies, "THE SERVER'S");
  }
  EXPECT_THAT(CauseIn(SocksHandshake("", {}).Take("HT")), HasSubstr("does not speak SOCKS5"));
  EXPECT_THAT(CauseIn(SocksHandshake("", {}).Take("\5\xFF")), HasSubstr("refused"));
}

// The request, key and signature are the example that AWS publishes.
TEST(Signature, HoldsForAKnownRequestAndForNoChangeToIt) {
  const HttpRequest known{
      .method = "GET",
      .target = "/?Version=2010-05-08&Action=ListUsers",
      .headers{{"Host", "iam.amazonaws.com"},
               {"Content-Type", "application/x-www-form-urlencoded;  charset=utf-8"},
               {"X-Amz-Date", "20150830T123600Z"},
               {"Authorization",
                "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/iam/aws4_request, "
                "SignedHeaders=content-type;host;x-amz-date, "
                "Signature=5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7"}}};
  const auto holds = [](const std::string& target, const HttpHeaders& headers) {
    const HttpRequest request{.method = "GET", .target = target, .headers = headers};
    const Result<SignatureClaim> claim = SignatureClaim::Of(request);
    return claim && claim->key_id == "AKIDEXAMPLE" &&
           claim->CheckScope("iam", ParseTime("2015-08-30T12:40:00Z").value_or(WallTime())) &&
           claim->Verify(request, "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", Sha256Hex(""));
  };
  EXPECT_TRUE(holds(known.target, known.headers));
  std::mt19937 random(11);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string target = known.target;
    HttpHeaders headers = known.headers;
    const std::size_t part = random() % (headers.size() + 1);
    std::string& text = part < headers.size() ? headers[part].second : target;
    char& byte = text[random() % text.size()];
    byte = static_cast<char>(byte ^ (0x80U | random()));
    EXPECT_FALSE(holds(target, headers)) << text;
  }
}

}  // namespace
}  // namespace sandlot
