#include "http/message.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/json_writer.h"
#include "base/log.h"
#include "base/text.h"

namespace sandlot {
namespace {

// In the order of ErrorKind.
constexpr std::array kStatuses{500U, 400U, 401U, 404U, 405U, 413U, 400U, 429U, 503U,
                               403U, 409U, 507U, 503U, 403U, 502U, 507U, 500U};

}  // namespace

HttpHeaders HttpRequest::Query() const {
  return DecodeForm(target.substr(std::min(Path().size() + 1, target.size())));
}

std::optional<std::string_view> HttpRequest::BearerToken() const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view header = Header("authorization");
  if (AsciiLower(header.substr(0, kScheme.size())) != kScheme) return std::nullopt;
  return Trim(header.substr(kScheme.size()));
}

HttpHeaders DecodeForm(std::string form) {
  std::ranges::replace(form, '+', ' ');
  HttpHeaders parameters;
  for (const std::string_view pair : Split(form, '&')) {
    const std::string_view name = pair.substr(0, pair.find('='));
    parameters.emplace_back(PercentDecode(name),
                            PercentDecode(pair.substr(std::min(name.size() + 1, pair.size()))));
  }
  return parameters;
}

std::string_view FindHeader(const HttpHeaders& headers, std::string_view lower_case_name) {
  for (const auto& [name, value] : headers) {
    if (name.size() == lower_case_name.size() && AsciiLower(name) == lower_case_name) return value;
  }
  return {};
}

void LiveBody::Append(std::string_view text, bool is_last) {
  unsent += text;
  ended = ended || is_last;
  if (Callback callback = std::exchange(on_change, nullptr)) callback();
}

void LiveBody::Break() {
  is_broken = true;
  Append({}, true);
}

void LiveBody::TakeInput(bool wanted) {
  if (std::exchange(takes_input, wanted) != wanted) Append({});
}

HttpResponse ErrorResponse(const Error& error) {
  const unsigned status = kStatuses.at(std::to_underlying(error.kind));
  if (error.kind == ErrorKind::kInternal || error.kind == ErrorKind::kStorageFull) {
    Log(LogLevel::kError, "failed").With("status", status).With("cause", ToUtf8(error.message));
  } else {
    // Not the message, which may quote the request.
    Log(LogLevel::kInfo, "refused").With("status", status).With("kind", NameOf(error.kind));
  }
  JsonWriter body;
  body.BeginObject().Key("error").BeginObject();
  body.Member("kind", NameOf(error.kind)).Member("message", ToUtf8(error.message));
  HttpResponse response{.status = status, .body = body.EndObject().EndObject().Take()};
  if (error.kind == ErrorKind::kBusy || error.kind == ErrorKind::kUnavailable) {
    response.headers.emplace_back("Retry-After", "1");
  }
  if (error.kind == ErrorKind::kUnauthorized) {
    response.headers.emplace_back("WWW-Authenticate", "Bearer");
  }
  return response;
}

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = text[i];
    if (unsigned char escaped = 0;
        byte == '%' && i + 2 < text.size() &&
        std::from_chars(&text[i + 1], &text[i + 1] + 2, escaped, 16).ptr == &text[i + 1] + 2) {
      byte = escaped;
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

}  // namespace sandlot
