// A role means nothing here, so every one exists. That also spares SmythOS its wait for a new one.

#include <fmt/core.h>

#include "api/lambda/lambda_api.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::string_view kTrustPolicy =
    R"({"Version":"2012-10-17","Statement":[{"Effect":"Allow",)"
    R"("Principal":{"Service":"lambda.amazonaws.com"},"Action":"sts:AssumeRole"}]})";

HttpResponse XmlResponse(unsigned status, std::string_view element, std::string_view content) {
  return {.status = status,
          .body = fmt::format(R"(<{0} xmlns="https://iam.amazonaws.com/doc/2010-05-08/">{1}</{0}>)",
                              element, content),
          .content_type = "text/xml"};
}

HttpResponse IamRefusal(const Error& error) {
  const unsigned status = LambdaRefusal(error).status;
  std::string_view code = status < 500 ? "ValidationError" : "ServiceFailure";
  if (error.kind == ErrorKind::kUnauthorized) code = "InvalidClientTokenId";
  if (error.kind == ErrorKind::kForbidden) code = "SignatureDoesNotMatch";
  if (error.kind == ErrorKind::kUnsupported) code = "InvalidAction";
  const std::string message =
      ReplaceAll(ReplaceAll(ToUtf8(error.message), "&", "&amp;"), "<", "&lt;");
  return XmlResponse(
      status, "ErrorResponse",
      fmt::format("<Error><Type>{}</Type><Code>{}</Code><Message>{}</Message></Error>",
                  status < 500 ? "Sender" : "Receiver", code, message));
}

Handled AnswerIam(SignedRequest request, Respond respond) {
  const HttpHeaders form = DecodeForm(std::move(request.http.body));
  const std::string action(FindHeader(form, "action"));
  const std::string_view role = FindHeader(form, "rolename");
  if (action != "GetRole" && action != "CreateRole")
    return Fail("of IAM there is only GetRole and CreateRole", ErrorKind::kUnsupported);
  if (!IsPlainName(role, "+=,.@_-", 128))
    return Invalid("RoleName has up to 128 letters, digits and +=,.@_-");
  respond(XmlResponse(
      200, action + "Response",
      fmt::format(
          "<{0}Result><Role><Path>/</Path><RoleName>{1}</RoleName><RoleId>AROA{2}</RoleId>"
          "<Arn>arn:aws:iam::{3}:role/{1}</Arn><CreateDate>1970-01-01T00:00:00Z</CreateDate>"
          "<AssumeRolePolicyDocument>{4}</AssumeRolePolicyDocument></Role></{0}Result>",
          action, role, AsciiUpper(Sha256Hex(role).substr(0, 17)), kAwsAccount,
          PercentEncode(kTrustPolicy))));
  return nullptr;
}

}  // namespace

void AddIamRoute(SignedDoor& door) {
  door.Add(
      {.method = "POST", .path = "/", .handle = AnswerIam, .service = "iam", .refuse = IamRefusal});
}

}  // namespace sandlot
