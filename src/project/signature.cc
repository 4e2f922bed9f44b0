#include "project/signature.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";
constexpr std::string_view kScopeEnd = "aws4_request";
constexpr std::chrono::minutes kMostSkew{15};
constexpr std::size_t kMostSignedHeaders = 100;

std::unexpected<Error> BadSignature(std::string message) {
  return Fail(std::move(message), ErrorKind::kForbidden);
}

std::string_view PartOf(std::string_view authorization, std::string_view label) {
  for (const std::string_view part : Split(authorization, ',')) {
    if (Trim(part).starts_with(label)) return Trim(part).substr(label.size());
  }
  return {};
}

std::string CanonicalQuery(const HttpRequest& request) {
  HttpHeaders parameters = request.Query();
  for (auto& [name, value] : parameters) {
    name = PercentEncode(name);
    value = PercentEncode(value);
  }
  std::ranges::sort(parameters);
  std::string query;
  for (const auto& [name, value] : parameters)
    query += fmt::format("{}{}={}", query.empty() ? "" : "&", name, value);
  return query;
}

std::string CanonicalHeaders(const HttpRequest& request, std::string_view names) {
  std::string lines;
  for (const std::string_view wanted : Split(names, ';')) {
    std::vector<std::string> values;
    for (const auto& [name, value] : request.headers) {
      if (name.size() == wanted.size() && AsciiLower(name) == wanted)
        values.push_back(fmt::format("{}", fmt::join(Split(value, ' '), " ")));
    }
    lines += fmt::format("{}:{}\n", wanted, fmt::join(values, ","));
  }
  return lines;
}

}  // namespace

Result<SignatureClaim> SignatureClaim::Of(const HttpRequest& request) {
  std::string_view header = request.Header("authorization");
  if (!header.starts_with(kAlgorithm))
    return BadSignature("the request must be signed with Signature V4");
  header.remove_prefix(kAlgorithm.size());
  const std::vector<std::string_view> scope = Split(PartOf(header, "Credential="), '/');
  if (scope.size() != 5 || scope[4] != kScopeEnd || !IsPlainName(scope[0], "-_", 128) ||
      !IsPlainName(scope[2], "-_.", 64))
    return BadSignature("Credential must be KEY/DAY/REGION/SERVICE/aws4_request");
  SignatureClaim claim{.key_id = std::string(scope[0]),
                       .day = std::string(scope[1]),
                       .region = std::string(scope[2]),
                       .service = std::string(scope[3]),
                       .signed_headers = std::string(PartOf(header, "SignedHeaders=")),
                       .signature = std::string(PartOf(header, "Signature=")),
                       .time = std::string(request.Header("x-amz-date"))};
  const std::vector<std::string_view> names = Split(claim.signed_headers, ';');
  if (names.size() > kMostSignedHeaders || std::ranges::count(names, "host") != 1)
    return BadSignature(
        fmt::format("SignedHeaders must have host, and at most {} names", kMostSignedHeaders));
  return claim;
}

Result<> SignatureClaim::CheckScope(std::string_view wanted_service, WallTime now) const {
  if (service != wanted_service)
    return BadSignature(fmt::format("Credential must be scoped to the service {}", wanted_service));
  std::tm parts{};
  const char* end = ::strptime(time.c_str(), "%Y%m%dT%H%M%SZ", &parts);
  if (end != time.data() + time.size() || time.substr(0, time.find('T')) != day)
    return BadSignature(
        "X-Amz-Date must be a time such as 20250430T093000Z, on the day of Credential");
  if (std::chrono::abs(WallTime(std::chrono::seconds(::timegm(&parts))) - now) <= kMostSkew)
    return {};
  return BadSignature(fmt::format("Signature expired: {} is more than {} minutes from {}", time,
                                  kMostSkew.count(), FormatTime(now)));
}

std::string SignatureClaim::Compute(const HttpRequest& request, std::string_view secret,
                                    std::string_view body_sha256) const {
  // The path is encoded once more than it was sent.
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, PercentEncode(request.Path(), "/"),
                  CanonicalQuery(request), CanonicalHeaders(request, signed_headers),
                  signed_headers, body_sha256);
  const std::array<std::string_view, 4> scope{day, region, service, kScopeEnd};
  std::string key = "AWS4" + std::string(secret);
  for (const std::string_view part : scope) key = HmacSha256(key, part);
  const std::string digest = HmacSha256(
      key,
      fmt::format("{}\n{}\n{}\n{}", kAlgorithm, time, fmt::join(scope, "/"), Sha256Hex(canonical)));
  const std::vector<unsigned char> bytes(digest.begin(), digest.end());
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

Result<> SignatureClaim::Verify(const HttpRequest& request, std::string_view secret,
                                std::string_view body_sha256) const {
  if (SecretsMatch(signature, Compute(request, secret, body_sha256))) return {};
  return BadSignature(
      "the signature does not match; check the secret, and that no proxy changes the path or the "
      "header Host");
}

void SignRequest(HttpRequest& request, SignatureClaim claim, std::string_view secret,
                 std::string_view body_sha256, WallTime now) {
  claim.time = FormatTime(now);
  claim.time = claim.time.substr(0, claim.time.find('.')) + "Z";
  std::erase_if(claim.time, [](char c) { return c == '-' || c == ':'; });
  claim.day = claim.time.substr(0, claim.time.find('T'));
  request.headers.emplace_back("x-amz-content-sha256", body_sha256);
  request.headers.emplace_back("x-amz-date", claim.time);
  std::set<std::string> names;
  for (const auto& [name, value] : request.headers) names.insert(AsciiLower(name));
  claim.signed_headers = fmt::format("{}", fmt::join(names, ";"));
  request.headers.emplace_back(
      "authorization",
      fmt::format("{} Credential={}/{}/{}/{}/{}, SignedHeaders={}, Signature={}", kAlgorithm,
                  claim.key_id, claim.day, claim.region, claim.service, kScopeEnd,
                  claim.signed_headers, claim.Compute(request, secret, body_sha256)));
}

}  // namespace sandlot
