#include "egress/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kV4Offset = 12;

Address FromV4(const void* four_bytes) {
  Address address;
  address.bytes[10] = address.bytes[11] = 0xFF;
  std::memcpy(&address.bytes[kV4Offset], four_bytes, 4);
  return address;
}

AddressRange Range(std::string_view text) {
  return AddressRange::Parse(text).value_or(AddressRange());
}

// After IANA's registries of special-purpose addresses. The first match wins.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kKinds{{
    {"loopback", "127.0.0.0/8 ::1"},
    {"cloud metadata", "169.254.169.254 100.100.100.200 168.63.129.16 fd00:ec2::254"},
    {"link-local", "169.254.0.0/16 fe80::/10"},
    {"private", "10.0.0.0/8 100.64.0.0/10 172.16.0.0/12 192.168.0.0/16 fc00::/7 fec0::/10"},
    {"multicast", "224.0.0.0/4 ff00::/8"},
    {"reserved",
     "0.0.0.0/8 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15 198.51.100.0/24 "
     "203.0.113.0/24 240.0.0.0/4 2001::/23 2001:db8::/32 3fff::/20"},
    {"", "0.0.0.0/0 2000::/3"},
}};

}  // namespace

std::optional<Address> Address::Parse(const std::string& text) {
  if (text.contains('\0')) return std::nullopt;
  Address address;
  if (::inet_pton(AF_INET6, text.c_str(), address.bytes.data()) == 1) return address;
  if (::inet_pton(AF_INET, text.c_str(), address.bytes.data()) == 1) return FromV4(&address.bytes);
  return std::nullopt;
}

Address Address::Of(const sockaddr& socket_address) {
  if (socket_address.sa_family == AF_INET) {
    return FromV4(&reinterpret_cast<const sockaddr_in&>(socket_address).sin_addr);
  }
  Address address;
  std::memcpy(address.bytes.data(),
              &reinterpret_cast<const sockaddr_in6&>(socket_address).sin6_addr,
              address.bytes.size());
  return address;
}

bool Address::is_v4() const { return FromV4(&bytes[kV4Offset]).bytes == bytes; }

std::string Address::Text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_v4() ? ::inet_ntop(AF_INET, &bytes[kV4Offset], text.data(), text.size())
                 : ::inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

Address Address::Unwrapped() const {
  static const AddressRange nat64 = Range("64:ff9b::/96");
  static const AddressRange six_to_four = Range("2002::/16");
  if (nat64.Contains(*this)) return FromV4(&bytes[kV4Offset]);
  return six_to_four.Contains(*this) ? FromV4(&bytes[2]) : *this;
}

std::optional<AddressRange> AddressRange::Parse(std::string_view text) {
  const std::string_view written = text.substr(0, text.find('/'));
  const std::optional<Address> first = Address::Parse(std::string(written));
  if (!first) return std::nullopt;
  if (written == text) return AddressRange{.first = *first};
  const unsigned most = written.contains(':') ? 128 : 32;
  const auto bits = ParseNumber<unsigned>(text.substr(written.size() + 1));
  if (!bits || *bits > most) return std::nullopt;
  return AddressRange{.first = *first, .bits = *bits + 128 - most};
}

bool AddressRange::Contains(const Address& address) const {
  if (address.is_v4() != first.is_v4()) return false;  // Or ::/0 would take in all of IPv4.
  for (unsigned bit = 0; bit < bits; ++bit) {
    if (((first.bytes[bit / 8] ^ address.bytes[bit / 8]) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

std::string_view InternalKind(const Address& address) {
  static const auto table = [] {
    std::vector<std::pair<std::string_view, AddressRange>> rows;
    for (const auto& [kind, ranges] : kKinds) {
      for (const std::string_view range : Split(ranges, ' ')) rows.emplace_back(kind, Range(range));
    }
    return rows;
  }();
  const Address delivered_to = address.Unwrapped();
  for (const auto& [kind, range] : table) {
    if (range.Contains(delivered_to)) return kind;
  }
  return "reserved";
}

}  // namespace sandlot
