#include "http/message.h"

#include <array>

#include "base/json_writer.h"
#include "base/log.h"
#include "base/text.h"

namespace sandlot {
namespace {

struct Refusal {
  unsigned status;
  std::string_view kind;
};

// In the order of ErrorKind.
constexpr std::array<Refusal, 9> kRefusals{{{500, "internal"},
                                            {400, "invalid_request"},
                                            {401, "unauthorized"},
                                            {404, "not_found"},
                                            {405, "method_not_allowed"},
                                            {413, "too_large"},
                                            {400, "unsupported"},
                                            {429, "busy"},
                                            {503, "unavailable"}}};

}  // namespace

std::string_view HttpRequest::Header(std::string_view lower_case_name) const {
  for (const auto& [name, value] : headers) {
    if (name == lower_case_name) return value;
  }
  return {};
}

HttpResponse ErrorResponse(const Error& error) {
  const Refusal& refusal = kRefusals.at(std::to_underlying(error.kind));
  // Not the message, which may quote the request.
  Log(LogLevel::kInfo, "refused").With("status", refusal.status).With("kind", refusal.kind);
  JsonWriter body;
  body.BeginObject().Key("error").BeginObject();
  body.Member("kind", refusal.kind).Member("message", ToUtf8(error.message));
  HttpResponse response{.status = refusal.status, .body = body.EndObject().EndObject().Take()};
  if (error.kind == ErrorKind::kBusy || error.kind == ErrorKind::kUnavailable) {
    response.headers.emplace_back("Retry-After", "1");
  }
  if (error.kind == ErrorKind::kUnauthorized) {
    response.headers.emplace_back("WWW-Authenticate", "Bearer");
  }
  return response;
}

}  // namespace sandlot
