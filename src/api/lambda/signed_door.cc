#include "api/lambda/signed_door.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"
#include "project/signature.h"

namespace sandlot {
namespace {

// Anyone can name a key, so this is all the memory that a stranger can take.
constexpr MiB kMostUnproven{256};
constexpr std::string_view kBodyDigestHeader = "x-amz-content-sha256";

struct Signer {
  SignatureClaim claim;
  AccessKey key;
};

class SignedBody final : public BodySink {
 public:
  SignedBody(MiB most, std::uint64_t* unproven) : most_(most), unproven_(unproven) {}
  ~SignedBody() override { Settle(); }

  Result<> CheckSize(std::uint64_t size) const {
    if (size <= most_.bytes()) return {};
    return Fail(
        fmt::format("Request must be smaller than {} bytes for this operation", most_.bytes()),
        ErrorKind::kTooLarge);
  }

  Result<> Write(std::string_view bytes) override {
    TRY(CheckSize(text_.size() + bytes.size()));
    if (unproven_ != nullptr) {
      if (*unproven_ + bytes.size() > kMostUnproven.bytes())
        return Fail("too many bodies are arriving without X-Amz-Content-Sha256", ErrorKind::kBusy);
      *unproven_ += bytes.size();
    }
    digest_.Add(bytes);
    text_ += bytes;
    return {};
  }

  std::string TakeDigest() { return digest_.TakeHex(); }
  std::string TakeText() {
    Settle();
    return std::move(text_);
  }

 private:
  void Settle() {
    if (std::uint64_t* unproven = std::exchange(unproven_, nullptr)) *unproven -= text_.size();
  }

  MiB most_;
  std::uint64_t* unproven_;
  Sha256 digest_;
  std::string text_;
};

}  // namespace

std::string SignedRequest::ArnOf(std::string_view function) const {
  return fmt::format("arn:aws:lambda:{}:{}:function:{}", region, kAwsAccount, function);
}

Result<std::string> SignedRequest::FunctionName() const {
  constexpr std::string_view kMark = ":function:";
  std::string_view name = http.captures.at(0);
  if (name.contains(kMark)) name.remove_prefix(name.find(kMark) + kMark.size());
  std::string version(name.contains(':') ? name.substr(name.find(':') + 1) : "");
  if (version.empty()) version = FindHeader(http.Query(), "qualifier");
  name = name.substr(0, name.find(':'));
  if (IsPlainName(name, "-_", 64) && (version.empty() || version == "$LATEST"))
    return std::string(name);
  return Fail(fmt::format("Function not found: {}{}", Quoted(name),
                          version.empty() ? "" : "; there are no versions but $LATEST"),
              ErrorKind::kNotFound);
}

HttpResponse LambdaError(unsigned status, std::string_view type, std::string_view message) {
  JsonWriter json;
  json.BeginObject()
      .Member("Type", status < 500 ? "User" : "Service")
      .Member("message", ToUtf8(message));
  return {.status = status,
          .body = json.EndObject().Take(),
          .headers{{"x-amzn-ErrorType", std::string(type)}}};
}

HttpResponse LambdaRefusal(const Error& error) {
  const unsigned status = ErrorResponse(error).status;
  const auto as = [&error](unsigned code, std::string_view type) {
    return LambdaError(code, type, error.message);
  };
  switch (error.kind) {
    case ErrorKind::kUnauthorized:
      return as(403, "UnrecognizedClientException");
    case ErrorKind::kForbidden:
      return as(403, "InvalidSignatureException");
    case ErrorKind::kNotFound:
      return as(404, "ResourceNotFoundException");
    case ErrorKind::kConflict:
      return as(409, "ResourceConflictException");
    case ErrorKind::kTooLarge:
      return as(413, "RequestTooLargeException");
    case ErrorKind::kBusy:
      return as(429, "TooManyRequestsException");
    case ErrorKind::kStorageFull:
      return as(400, "CodeStorageExceededException");
    default:
      return status < 500 ? as(400, "InvalidParameterValueException") : as(500, "ServiceException");
  }
}

Result<> SignedDoor::Authorize(std::string_view service, HttpRequest& head) const {
  Signer signer{.claim = TRY(SignatureClaim::Of(head))};
  TRY(signer.claim.CheckScope(service, Now()));
  const std::string& id = signer.claim.key_id;
  signer.key = id == kDefaultProject
                   ? AccessKey{.id = id, .project = id, .secret = api_key_}
                   : TRY(Vault(storage_.reader(), storage_.vault().key()).FindAccessKey(id));
  if (const std::string_view promised = head.Header(kBodyDigestHeader); !promised.empty())
    TRY(signer.claim.Verify(head, signer.key.secret, promised));
  head.caller = std::move(signer);
  return {};
}

void SignedDoor::Add(SignedRoute route) {
  const auto open_sink =
      [this, most = route.max_body](const HttpRequest& head) -> Result<std::unique_ptr<BodySink>> {
    auto body = std::make_unique<SignedBody>(
        most, head.Header(kBodyDigestHeader).empty() ? &unproven_bytes_ : nullptr);
    TRY(body->CheckSize(ParseNumber<std::uint64_t>(head.Header("content-length")).value_or(0)));
    return body;
  };
  const auto handle = [this, serve = std::move(route.handle)](HttpRequest http,
                                                              Respond respond) -> Handled {
    const auto signer = std::any_cast<Signer>(std::move(http.caller));
    auto& body = static_cast<SignedBody&>(*http.sink);
    if (const std::string digest = body.TakeDigest(); digest != http.Header(kBodyDigestHeader))
      TRY(signer.claim.Verify(http, signer.key.secret, digest));
    http.body = body.TakeText();
    Project project = TRY(storage_.projects().Get(signer.key.project));
    return serve(
        {.http = std::move(http), .project = std::move(project), .region = signer.claim.region},
        std::move(respond));
  };
  router_.Add({.method = std::move(route.method),
               .path = std::move(route.path),
               .authorize = std::bind_front(&SignedDoor::Authorize, this, route.service),
               .open_sink = open_sink,
               .handle = handle,
               .refuse = std::move(route.refuse)});
}

}  // namespace sandlot
