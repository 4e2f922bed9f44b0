// Signature V4, on whole requests.

#include "project/signature.h"

#include "base/crypto.h"
#include "base/text.h"
#include "fuzz/fuzz.h"

namespace sandlot::fuzz {
namespace {

constexpr WallTime kSignedAt{std::chrono::seconds(1'700'000'000)};
constexpr std::string_view kUnsigned =
    "POST /f/a%20b?z=1&a=%2F HTTP/1.1\r\nHost: a.test\r\nX-A: b  c\r\nContent-Length: 2\r\n\r\n{}";

void Sign(HttpRequest& request) {
  SignRequest(request, {.key_id = "id", .region = "r-1", .service = "lambda"}, "secret",
              Sha256Hex(request.body), kSignedAt);
}

bool IsAuthentic(const HttpRequest& request, std::string_view secret = "secret",
                 WallTime now = kSignedAt) {
  const Result<SignatureClaim> claim = SignatureClaim::Of(request);
  Require(claim || Is(claim, ErrorKind::kForbidden));
  return claim && claim->CheckScope("lambda", now) &&
         claim->Verify(request, secret, Sha256Hex(request.body));
}

std::string SignedText() {
  RequestParser parser;
  Require(ReadRequest(parser, {kUnsigned}));
  HttpRequest& request = parser.request();
  Sign(request);
  std::string text = request.method + " " + request.target + " HTTP/1.1\r\n";
  for (const auto& [name, value] : request.headers)
    text.append(name).append(": ").append(value).append("\r\n");
  return text + "\r\n" + request.body;
}

// One request has been signed. Any that passes must mean the same.
bool CheckForgedRequest(std::string_view input) {
  RequestParser parser;
  if (!ReadRequest(parser, {input}) || !IsAuthentic(parser.request())) return false;
  const HttpRequest& request = parser.request();
  HttpHeaders query = request.Query();
  std::ranges::sort(query);
  Require(query == HttpHeaders{{"a", "/"}, {"z", "1"}});
  Require(request.method == "POST" && request.Path() == "/f/a%20b" && request.body == "{}");
  Require(request.Header("host") == "a.test" && request.Header("x-amz-date") == "20231114T221320Z");
  Require(Split(request.Header("x-a"), ' ') == Pieces{"b", "c"});
  Require(SignatureClaim::Of(request)->region == "r-1");
  return true;
}

bool CheckSignedRequest(std::string_view input) {
  RequestParser parser;
  if (!ReadRequest(parser, {input})) return false;
  HttpRequest& request = parser.request();
  std::erase_if(request.headers, [](const auto& header) {
    const std::string name = AsciiLower(header.first);
    return name == "authorization" || name == "x-amz-date";
  });
  if (request.Header("host").empty() || request.headers.size() > 98) return false;
  Sign(request);
  Require(IsAuthentic(request) && !IsAuthentic(request, "Secret"));
  Require(!IsAuthentic(request, "secret", kSignedAt + std::chrono::seconds(901)));
  for (std::string* part : {&request.method, &request.target, &request.body,
                            &request.headers[input.size() % (request.headers.size() - 1)].second}) {
    part->push_back('x');
    Require(!IsAuthentic(request));
    part->pop_back();
  }
  return true;
}

}  // namespace

Target SignatureTarget() {
  return {{"Forged", CheckForgedRequest, {SignedText()}},
          {"Signed", CheckSignedRequest, {std::string(kUnsigned)}}};
}

}  // namespace sandlot::fuzz
