#include "api/fastgpt/request_target.h"

#include <fmt/core.h>

#include "base/text.h"

namespace sandlot {

Result<RequestTarget> RequestTarget::Parse(std::string_view url) {
  url = Trim(url);
  const std::string scheme = AsciiLower(url.substr(0, url.find(':')));
  if (!url.contains(':')) return Fail("Invalid URL");
  if (scheme != "http" && scheme != "https") return Fail("Protocol not allowed");
  url.remove_prefix(std::min(url.size(), url.find_first_not_of('/', scheme.size() + 1)));
  url = url.substr(0, url.find('#'));
  const std::string_view authority = url.substr(0, url.find_first_of("/?"));
  const std::string_view login = authority.substr(0, authority.rfind('@') + 1);
  const std::optional<Endpoint> endpoint =
      Endpoint::Parse(authority.substr(login.size()), scheme == "https" ? 443 : 80);
  if (!endpoint) return Fail("Invalid URL");
  const std::string_view rest = url.substr(authority.size());
  return RequestTarget{.is_secure = scheme == "https",
                       .endpoint = *endpoint,
                       .url = fmt::format("{}://{}{}{}{}{}", scheme,
                                          PercentEncode(login.substr(0, login.size() - 1), ":%"),
                                          login.empty() ? "" : "@", endpoint->Text(),
                                          rest.starts_with('/') ? "" : "/",
                                          PercentEncode(rest, "!$%&'()*+,/:;=?@[\\]^{|}"))};
}

}  // namespace sandlot
