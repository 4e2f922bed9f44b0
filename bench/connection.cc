#include "connection.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

namespace sandlot::bench {

namespace asio = boost::asio;
namespace http = boost::beast::http;

struct Connection::State {
  Result<std::string> Exchange(http::verb verb, const std::string& target, std::string_view body) {
    http::request<http::span_body<const char>> request(verb, target, 11);
    request.body() = {body.data(), body.size()};
    request.set(http::field::authorization, std::string("Bearer ") + kApiKey);
    request.prepare_payload();
    http::response_parser<http::string_body> response;
    response.body_limit(1UL << 30U);
    buffer.reserve(65536);  // Or Beast reads 512 bytes at a time.
    try {
      if (!socket.is_open()) socket.connect({asio::ip::address_v4::loopback(), port});
      http::write(socket, request);
      http::read(socket, buffer, response);
    } catch (const boost::system::system_error& error) {
      return Fail(error.what());
    }
    if (response.get().result() != http::status::ok) return Fail(response.get().body());
    return std::move(response.get().body());
  }

  unsigned short port = 0;
  asio::io_context context;
  asio::ip::tcp::socket socket{context};
  boost::beast::flat_buffer buffer;
};

Connection::Connection(unsigned short port) : state_(std::make_unique<State>()) {
  state_->port = port;
}
Connection::~Connection() = default;

Result<std::string> Connection::Get(const std::string& target) {
  return state_->Exchange(http::verb::get, target, "");
}

Result<Json> Connection::Post(const std::string& target, std::string_view body) {
  constexpr std::size_t kDepth = 8;
  return Json::Parse(TRY(state_->Exchange(http::verb::post, target, body)), kDepth);
}

}  // namespace sandlot::bench
