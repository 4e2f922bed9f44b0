#include "api/native/door.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "http/websocket.h"

namespace sandlot {

namespace {

Result<std::string> KeyOf(const HttpRequest& request) {
  if (const auto token = request.BearerToken()) return std::string(*token);
  // The one header that a browser lets a page set on a WebSocket.
  constexpr std::string_view kKeyProtocol = "sandlot.key.";
  for (const std::string_view offered : OfferedProtocols(request)) {
    if (!offered.starts_with(kKeyProtocol)) continue;
    if (auto key = FromBase64Url(offered.substr(kKeyProtocol.size()))) return *std::move(key);
  }
  return Fail("send the API key in the header \"Authorization: Bearer KEY\"",
              ErrorKind::kUnauthorized);
}

}  // namespace

Result<Project> Door::Authenticate(const HttpRequest& request) const {
  return storage().projects().Authenticate(TRY(KeyOf(request)), keys_.api);
}

void Door::Add(Route route) const {
  route.authorize = [this](HttpRequest& request) -> Result<> {
    request.caller = TRY(Authenticate(request));
    return {};
  };
  router_.Add(std::move(route));
}

void Door::Add(std::string method, std::string path, Handler handle) const {
  Add({.method = std::move(method), .path = std::move(path), .handle = std::move(handle)});
}

void Door::AddBlocking(std::string method, std::string path, BlockingHandler handle) const {
  Add(std::move(method), std::move(path), OffTheLoop(std::move(handle)));
}

void Door::AddForRoot(std::string method, std::string path, Handler handle) const {
  const auto authorize = [this](const HttpRequest& request) -> Result<> {
    if (SecretsMatch(TRY(KeyOf(request)), keys_.root)) return {};
    TRY(Authenticate(request));
    return Fail("this route takes the root key, not a project's", ErrorKind::kForbidden);
  };
  router_.Add({.method = std::move(method),
               .path = std::move(path),
               .authorize = authorize,
               .handle = std::move(handle)});
}

Handler Door::OffTheLoop(BlockingHandler handle) const {
  return [&workers = storage().workers(), handle = std::move(handle)](HttpRequest request,
                                                                      Respond respond) -> Handled {
    return workers.Run([handle, request = std::move(request)]() mutable { return handle(request); },
                       std::move(respond));
  };
}

const Project& ProjectOf(const HttpRequest& request) {
  return std::any_cast<const Project&>(request.caller);
}

Result<Parameters> ParseParameters(const HttpRequest& request,
                                   const std::vector<std::string_view>& known) {
  Parameters parameters;
  for (const std::string_view name : known) parameters.emplace(name, "");
  for (auto& [name, value] : request.Query()) {
    if (!parameters.contains(name)) {
      return Invalid(
          fmt::format("the query has an unknown parameter {}; it takes {}", Quoted(name),
                      known.empty() ? "none" : fmt::format("{}", fmt::join(known, ", "))));
    }
    parameters[name] = std::move(value);
  }
  return parameters;
}

Result<std::string> OneOf(Parameters& parameters, const std::string& name, std::string_view words) {
  std::string word = AsciiLower(parameters[name]);
  const std::vector<std::string_view> known = Split(words, ' ');
  if (word.empty() || std::ranges::find(known, word) != known.end()) return word;
  return Invalid(fmt::format("{} is {}; it must be one of: {}", name, Quoted(word), words));
}

Result<PageRequest> ParsePage(Parameters& parameters) {
  constexpr std::uint64_t kLargestPage = 1000;
  PageRequest page;
  if (const std::string& cursor = parameters["cursor"]; !cursor.empty()) {
    if (!IsPlainName(cursor, "_", 100)) return Invalid("cursor must be an earlier next_cursor");
    page.before = cursor;
  }
  if (const std::string& limit = parameters["limit"]; !limit.empty()) {
    page.limit = ParseNumber<std::uint64_t>(limit).value_or(0);
  }
  if (page.limit >= 1 && page.limit <= kLargestPage) return page;
  return Invalid(fmt::format("limit must be a whole number from 1 to {}", kLargestPage));
}

Result<> RefuseForm(const HttpRequest& request) {
  if (!AsciiLower(request.Header("content-type")).starts_with("multipart/form-data")) return {};
  return Invalid("send the file's bytes as the whole body, not as a form (curl --data-binary)");
}

HttpResponse Deleted() { return {.body = R"({"deleted":true})"}; }

}  // namespace sandlot
