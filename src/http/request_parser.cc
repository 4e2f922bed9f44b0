#include "http/request_parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <limits>

namespace sandlot {

namespace http = boost::beast::http;

class RequestParser::Beast final : public http::basic_parser<true> {
 public:
  HttpRequest request;
  int version = 0;

 private:
  using Text = boost::beast::string_view;
  using Code = boost::system::error_code&;

  void on_request_impl(http::verb, Text method, Text target, int given_version, Code) override {
    request.method = method;
    request.target = target;
    version = given_version;
  }
  void on_field_impl(http::field, Text name, Text value, Code) override {
    if (!is_header_done()) request.headers.emplace_back(name, value);  // Trailers are dropped.
  }
  std::size_t on_body_impl(Text bytes, Code) override {
    request.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Code code) override {
    return on_body_impl(bytes, code);
  }
  void on_response_impl(int, Text, int, Code) override {}
  void on_header_impl(Code) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Code) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Code) override {}
  void on_finish_impl(Code) override {}
};

RequestParser::RequestParser() : beast_(std::make_unique<Beast>()) {
  beast_->header_limit(kMaxHeadBytes);
  beast_->body_limit(std::numeric_limits<std::uint64_t>::max());
}

RequestParser::~RequestParser() = default;

Result<> RequestParser::Consume(std::string& input) {
  std::size_t used = 0;
  boost::system::error_code error;
  for (const bool had_head = has_head();
       !error && !done() && used < input.size() && has_head() == had_head;) {
    used += beast_->put(boost::asio::buffer(&input[used], input.size() - used), error);
  }
  input.erase(0, used);
  if (!error || (error == http::error::need_more && input.size() <= kMaxHeadBytes)) return {};
  if (error == http::error::header_limit || error == http::error::need_more) {
    return Fail("the headers are larger than " + std::to_string(kMaxHeadBytes) + " bytes",
                ErrorKind::kTooLarge);
  }
  return Invalid("malformed HTTP: " + error.message());
}

HttpRequest& RequestParser::request() { return beast_->request; }
bool RequestParser::has_head() const { return beast_->is_header_done(); }
bool RequestParser::done() const { return beast_->is_done(); }
bool RequestParser::keep_alive() const { return beast_->keep_alive(); }
bool RequestParser::chunked() const { return beast_->chunked(); }
bool RequestParser::takes_chunks() const { return beast_->version >= 11; }

std::optional<std::uint64_t> RequestParser::content_length() const {
  const auto length = beast_->content_length();
  return length ? std::optional(*length) : std::nullopt;
}

std::string_view ReasonPhrase(unsigned status) {
  const auto phrase = http::obsolete_reason(http::int_to_status(status));
  return {phrase.data(), phrase.size()};
}

}  // namespace sandlot
