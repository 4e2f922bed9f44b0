#include "http/listener.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "base/text.h"

namespace sandlot {

Result<Listener> Listen(std::string_view address, std::string_view setting) {
  const std::size_t colon = address.rfind(':');
  const std::string_view written_host = address.substr(0, colon);
  const std::string port(address.substr(colon + 1));
  if (colon == std::string_view::npos || colon == 0 || !ParseNumber<std::uint16_t>(port)) {
    return Fail(fmt::format("{} must be HOST:PORT, not \"{}\"", setting, address));
  }
  const bool bracketed = written_host.starts_with('[') && written_host.ends_with(']');
  const std::string host(bracketed ? written_host.substr(1, colon - 2) : written_host);

  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found); status != 0) {
    return Fail(fmt::format("cannot resolve {} ({}): {}", host, setting, ::gai_strerror(status)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);

  UniqueFd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // Connections inherit it.
  if (::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0 ||
      ::getsockname(socket.get(), found->ai_addr, &found->ai_addrlen) != 0) {
    return SystemError("listen on", address);
  }
  std::array<char, NI_MAXSERV> chosen{};
  std::array<char, NI_MAXHOST> number{};
  ::getnameinfo(found->ai_addr, found->ai_addrlen, number.data(), number.size(), chosen.data(),
                chosen.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return Listener{.socket = std::move(socket),
                  .port = ParseNumber<std::uint16_t>(chosen.data()).value_or(0),
                  .address = fmt::format("{}:{}", written_host, chosen.data()),
                  .numeric_host = number.data()};
}

}  // namespace sandlot
