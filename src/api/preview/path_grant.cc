#include "api/preview/path_grant.h"

#include "api/preview/content_types.h"
#include "workspace/calls.h"

namespace sandlot {

Result<std::string> AimAtPath(PreviewLink& link, const Json& found, bool wants_all) {
  const std::string path = TRY(NormalizePath("./" + found["path"].String()));
  const bool is_directory = found["is_directory"].text() == "true";
  if (wants_all || is_directory) {
    link.is_directory = true;
    link.path = wants_all ? "" : path;
    const std::string below = wants_all ? path : "";
    return below + (is_directory && !below.empty() ? "/" : "");
  }
  const std::size_t slash = path.rfind('/');
  link.is_directory = slash != path.npos && ContentTypeOf(path).starts_with("text/html");
  link.path = link.is_directory ? path.substr(0, slash) : path;
  return path.substr(slash + 1);
}

}  // namespace sandlot
