#include "http/request_parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <limits>

namespace sandlot {

namespace http = boost::beast::http;

namespace {

template <class Message>
class Parser : public http::basic_parser<std::same_as<Message, HttpRequest>> {
 public:
  Parser() {
    this->header_limit(kMaxHeadBytes);
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  Result<> Consume(std::string& input) {
    std::size_t used = 0;
    boost::system::error_code error;
    for (const bool had_head = this->is_header_done();
         !error && !this->is_done() && used < input.size() && this->is_header_done() == had_head;) {
      used += this->put(boost::asio::buffer(&input[used], input.size() - used), error);
    }
    input.erase(0, used);
    if (!error || (error == http::error::need_more && input.size() <= kMaxHeadBytes)) return {};
    if (error == http::error::header_limit || error == http::error::need_more) {
      return Fail("the request line or the headers are larger than " +
                      std::to_string(kMaxHeadBytes) + " bytes",
                  ErrorKind::kTooLarge);
    }
    return Invalid("malformed HTTP: " + error.message());
  }

  std::optional<std::uint64_t> Length() const {
    const auto length = this->content_length();
    return length ? std::optional(*length) : std::nullopt;
  }

  Message message;
  int version = 0;

 private:
  using Text = boost::beast::string_view;
  using Code = boost::system::error_code&;

  void on_request_impl(http::verb, Text method, Text target, int given_version, Code) override {
    if constexpr (std::same_as<Message, HttpRequest>) {
      message.method = method;
      message.target = target;
    }
    version = given_version;
  }
  void on_response_impl(int status, Text, int, Code) override {
    if constexpr (std::same_as<Message, HttpResponse>) message.status = status;
  }
  void on_field_impl(http::field, Text name, Text value, Code) override {
    if (!this->is_header_done())
      message.headers.emplace_back(name, value);  // Trailers are dropped.
  }
  std::size_t on_body_impl(Text bytes, Code) override {
    message.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Code code) override {
    return on_body_impl(bytes, code);
  }
  void on_header_impl(Code) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Code) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Code) override {}
  void on_finish_impl(Code) override {}
};

}  // namespace

class RequestParser::Beast final : public Parser<HttpRequest> {};
class ResponseParser::Beast final : public Parser<HttpResponse> {};

RequestParser::RequestParser() : beast_(std::make_unique<Beast>()) {}
RequestParser::~RequestParser() = default;
Result<> RequestParser::Consume(std::string& input) { return beast_->Consume(input); }
HttpRequest& RequestParser::request() { return beast_->message; }
bool RequestParser::has_head() const { return beast_->is_header_done(); }
bool RequestParser::done() const { return beast_->is_done(); }
bool RequestParser::keep_alive() const { return beast_->keep_alive(); }
bool RequestParser::chunked() const { return beast_->chunked(); }
bool RequestParser::takes_chunks() const { return beast_->version >= 11; }
std::optional<std::uint64_t> RequestParser::content_length() const { return beast_->Length(); }

ResponseParser::ResponseParser(bool answers_head) : beast_(std::make_unique<Beast>()) {
  beast_->skip(answers_head);
}
ResponseParser::~ResponseParser() = default;
Result<> ResponseParser::Consume(std::string& input) { return beast_->Consume(input); }
HttpResponse& ResponseParser::response() { return beast_->message; }
bool ResponseParser::has_head() const { return beast_->is_header_done(); }
bool ResponseParser::done() const { return beast_->is_done(); }
bool ResponseParser::ends_at_close() const { return beast_->need_eof(); }
std::optional<std::uint64_t> ResponseParser::content_length() const { return beast_->Length(); }

std::string_view ReasonPhrase(unsigned status) {
  const auto phrase = http::obsolete_reason(http::int_to_status(status));
  return {phrase.data(), phrase.size()};
}

}  // namespace sandlot
