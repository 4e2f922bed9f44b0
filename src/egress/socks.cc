#include "egress/socks.h"

#include <fmt/core.h>

namespace sandlot {
namespace {

constexpr char kSocksVersion = 5;
constexpr char kWithoutLogin = 0;
constexpr char kWithPassword = 2;
constexpr char kIpv4Address = 1;
constexpr char kNamedAddress = 3;
constexpr char kIpv6Address = 4;

std::string WithLength(std::string_view text) {
  text = text.substr(0, UINT8_MAX);
  return static_cast<char>(text.size()) + std::string(text);
}

std::string SocksAddress(const std::string& host) {
  const std::optional<Address> address = Address::Parse(host);
  if (!address) return kNamedAddress + WithLength(host);
  const std::string bytes(address->bytes.begin(), address->bytes.end());
  return address->is_v4() ? kIpv4Address + bytes.substr(bytes.size() - 4) : kIpv6Address + bytes;
}

}  // namespace

SocksHandshake::SocksHandshake(std::string credentials, Endpoint target)
    : credentials_(std::move(credentials)), target_(std::move(target)) {
  std::string methods{kWithoutLogin};
  if (!credentials_.empty()) methods += kWithPassword;
  output_ = kSocksVersion + WithLength(methods);
}

void SocksHandshake::Expect(Step step, std::size_t bytes) {
  step_ = step;
  expected_ = bytes;
  input_.clear();
}

void SocksHandshake::Connect() {
  output_ = std::string{kSocksVersion, 1, 0} + SocksAddress(target_.host) +
            std::string{static_cast<char>(target_.port >> 8U), static_cast<char>(target_.port)};
  Expect(Step::kReply, 5);  // As far as tells the length of the rest.
}

Result<> SocksHandshake::Take(std::string_view bytes) {
  input_ += bytes;
  if (wanted() > 0 || step_ == Step::kBoundAddress) return {};
  const int answer = static_cast<unsigned char>(input_[1]);
  if (step_ == Step::kMethod && input_[0] != kSocksVersion)
    return Fail("network.proxy does not speak SOCKS5");
  if (step_ == Step::kMethod && answer == kWithPassword) {
    const std::size_t colon = credentials_.find(':');
    const std::string password = colon == std::string::npos ? "" : credentials_.substr(colon + 1);
    output_ = '\1' + WithLength(credentials_.substr(0, colon)) + WithLength(password);
    Expect(Step::kLogin, 2);
  } else if (step_ != Step::kReply) {
    if (answer != 0) return Fail("network.proxy refused the user and password");
    Connect();
  } else {
    if (answer != 0)
      return Fail(fmt::format("network.proxy refused the connection with code {}", answer));
    const std::size_t left_of_number = input_[3] == kIpv4Address ? 3 : 15;
    Expect(
        Step::kBoundAddress,
        2 + (input_[3] == kNamedAddress ? static_cast<unsigned char>(input_[4]) : left_of_number));
  }
  return {};
}

}  // namespace sandlot
