#include "api/preview/link.h"

#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::string_view kPurpose = "preview link";

}  // namespace

Result<PreviewLink> PreviewLink::Open(std::string_view key, std::string_view token) {
  std::optional<std::string> text = Unseal(key, kPurpose, FromBase64Url(token).value_or(""));
  if (!text) return Fail("this link is not valid", ErrorKind::kForbidden);
  const Json json = Json::FromTrustedText(*std::move(text));
  PreviewLink link{
      .project = json["p"].String(),
      .workspace = json["w"].String(),
      .path = json["f"].String(),
      .is_directory = json["d"].text() == "true",
      .port = ParseNumber<std::uint16_t>(json["n"].text()).value_or(0),
      .expires_at =
          WallTime(WallTime::duration(ParseNumber<std::int64_t>(json["e"].text()).value_or(0)))};
  if (Now() >= link.expires_at) return Fail("this link has expired", ErrorKind::kForbidden);
  return link;
}

std::string PreviewLink::Token(std::string_view key) const {
  JsonWriter json;
  json.BeginObject()
      .Member("p", project)
      .Member("w", workspace)
      .Member("f", path)
      .Member("d", is_directory);
  json.Member("n", port).Member("e", expires_at.time_since_epoch().count());
  return Base64Url(Seal(key, kPurpose, json.EndObject().Take()));
}

}  // namespace sandlot
