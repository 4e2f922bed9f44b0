// The address policy as a pure function. Nothing here opens a socket.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "egress/policy.h"

namespace sandlot {
namespace {

using testing::HasSubstr;

Address At(const std::string& text) { return Address::Parse(text).value_or(Address()); }

// As the dialer asks: the name first, then the address.
std::string Verdict(const NetworkOptions& options, const std::string& host,
                    const std::string& address) {
  const Result<EgressPolicy> policy = EgressPolicy::From(options);
  if (!policy) return policy.error().message;
  if (const auto refusal = policy->JudgeName(host)) return "unresolved: " + *refusal;
  return policy->JudgeAddress(host, At(address)).value_or("allowed");
}

TEST(InternalKind, KnowsEachRangeToItsEdges) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> table{
      {"", {"1.1.1.1",        "9.255.255.255",   "11.0.0.0",       "100.63.255.255",
            "100.128.0.0",    "126.255.255.255", "128.0.0.0",      "169.253.255.255",
            "169.255.0.0",    "172.15.255.255",  "172.32.0.0",     "192.167.255.255",
            "192.169.0.0",    "198.17.255.255",  "198.20.0.0",     "223.255.255.255",
            "2001:200::1",    "2606:4700::1111", "::ffff:1.1.1.1", "64:ff9b::1.1.1.1",
            "2002:101:101::1"}},
      {"loopback", {"127.0.0.0", "127.255.255.255", "::1", "::ffff:127.0.0.1", "::ffff:7f00:1"}},
      {"private",
       {"10.0.0.0", "10.255.255.255", "100.64.0.0", "100.127.255.255", "172.16.0.0",
        "172.31.255.255", "192.168.0.0", "192.168.255.255", "fc00::", "fdff::1", "fec0::1",
        "2002:a00:1::"}},
      {"link-local", {"169.254.0.0", "169.254.170.2", "169.254.255.255", "fe80::1", "febf::1"}},
      {"cloud metadata",
       {"169.254.169.254", "::ffff:a9fe:a9fe", "64:ff9b::a9fe:a9fe", "100.100.100.200",
        "168.63.129.16", "fd00:ec2::254"}},
      {"multicast", {"224.0.0.0", "239.255.255.255", "ff02::1"}},
      {"reserved",
       {"0.0.0.0", "0.255.255.255", "192.0.0.192", "192.0.2.1", "198.18.0.0", "198.19.255.255",
        "203.0.113.1", "240.0.0.0", "255.255.255.255", "::", "::127.0.0.1", "::ffff:0:7f00:1",
        "64:ff9b:1::1", "100::1", "2001::1", "2001:db8::1", "4000::"}},
  };
  for (const auto& [kind, addresses] : table) {
    for (const std::string& address : addresses) {
      ASSERT_TRUE(Address::Parse(address)) << address;
      EXPECT_EQ(InternalKind(At(address)), kind) << address;
    }
  }
}

TEST(InternalKind, NoIpv6WrappingChangesTheVerdict) {
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    const std::uint32_t v4 = random();
    const std::string dotted =
        fmt::format("{}.{}.{}.{}", v4 >> 24U, (v4 >> 16U) & 255U, (v4 >> 8U) & 255U, v4 & 255U);
    for (const std::string& wrapped : {"::ffff:" + dotted, "64:ff9b::" + dotted,
                                       fmt::format("2002:{:x}:{:x}::1", v4 >> 16U, v4 & 0xFFFFU)}) {
      ASSERT_EQ(InternalKind(At(wrapped)), InternalKind(At(dotted))) << wrapped;
    }
  }
}

TEST(EgressPolicy, DenyBeatsAllowAndAllowNeverOpensAnInternalAddress) {
  const NetworkOptions lists{.allow = {"Example.com.", "*.cdn.net", "10.0.0.0/8"},
                             .deny = {"bad.example.com", "9.9.9.0/24", "10.1.2.3"},
                             .allow_internal = {"db.corp", "10.1.0.0/16"}};
  const std::vector<std::array<std::string, 3>> table{
      {"example.com", "1.1.1.1", "allowed"},
      {"a.b.example.com", "2606:4700::1", "allowed"},
      {"notexample.com", "1.1.1.1", "not in network.allow"},
      {"example.com.evil.org", "1.1.1.1", "not in network.allow"},
      {"a.cdn.net", "1.1.1.1", "allowed"},
      {"cdn.net", "1.1.1.1", "not in network.allow"},
      {"x.bad.example.com", "1.1.1.1", "unresolved: x.bad.example.com is in network.deny"},
      {"example.com", "9.9.9.9", "network.deny"},
      {"example.com", "64:ff9b::9.9.9.9", "network.deny"},
      {"example.com", "127.0.0.1", "internal address (loopback)"},
      {"any.org", "10.2.0.1", "internal address (private)"},
      {"any.org", "10.1.0.1", "allowed"},
      {"db.corp", "192.168.0.1", "allowed"},
      {"db.corp", "10.1.2.3", "network.deny"},
  };
  for (const auto& [host, address, verdict] : table) {
    EXPECT_THAT(Verdict(lists, host, address), HasSubstr(verdict)) << host << " " << address;
  }
  EXPECT_EQ(Verdict({}, "any.org", "1.1.1.1"), "allowed");
  EXPECT_EQ(Verdict({.deny = {"::/0"}}, "any.org", "1.1.1.1"), "allowed");
}

TEST(EgressPolicy, ANameOutsideAListOfDomainsIsNotEvenLookedUp) {
  EXPECT_THAT(Verdict({.allow = {"example.com"}}, "data.evil.org", "1.1.1.1"),
              HasSubstr("unresolved"));
}

TEST(EgressPolicy, RefusesSettingsThatCannotMeanWhatTheySay) {
  for (const char* entry : {"https://example.com", "10.0.0.0/33", "10.0.0", "*", "a.com:443"}) {
    EXPECT_THAT(Verdict({.deny = {entry}}, "", ""), HasSubstr("is not a domain")) << entry;
  }
  EXPECT_THAT(Verdict({.proxy = "https://a:1"}, "", ""), HasSubstr("must be http://"));
  EXPECT_THAT(Verdict({.leave_addresses_to_proxy = true}, "", ""),
              HasSubstr("needs network.proxy"));
  EXPECT_THAT(
      Verdict({.deny = {"9.9.9.9"}, .proxy = "http://a", .leave_addresses_to_proxy = true}, "", ""),
      HasSubstr("no ranges"));
}

}  // namespace
}  // namespace sandlot
