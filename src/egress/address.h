// IP addresses and ranges. IPv4 is held in its IPv6-mapped form, so that it has one spelling.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sandlot {

struct Address {
  static std::optional<Address> Parse(const std::string& text);
  static Address Of(const sockaddr& socket_address);

  bool is_v4() const;
  std::string Text() const;

  // Where a NAT64 or 6to4 gateway would deliver it; else itself.
  Address Unwrapped() const;

  std::array<std::uint8_t, 16> bytes{};
};

struct AddressRange {
  // Takes ADDRESS or ADDRESS/BITS.
  static std::optional<AddressRange> Parse(std::string_view text);

  bool Contains(const Address& address) const;

  Address first;
  unsigned bits = 128;
};

// Such as "loopback" or "private"; empty for an address on the public internet.
std::string_view InternalKind(const Address& address);

}  // namespace sandlot
