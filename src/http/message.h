// HTTP as the doors see it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace sandlot {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
  std::string method;
  std::string path;     // Without the query, and not decoded.
  HttpHeaders headers;  // Names are in lower case.
  std::string body;

  // Empty if there is none.
  std::string_view Header(std::string_view lower_case_name) const;
};

// The body is JSON.
struct HttpResponse {
  unsigned status = 200;
  std::string body;
  HttpHeaders headers;
};

using Respond = std::move_only_function<void(const HttpResponse&)>;

// {"error": {"kind", "message"}}, with the status and headers that go with that kind.
HttpResponse ErrorResponse(const Error& error);

}  // namespace sandlot
