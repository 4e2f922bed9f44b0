// Answers a GET with a file, or with the range of it that was asked for.
#pragma once

#include "http/message.h"

namespace sandlot {

struct Download {
  FileBody whole;
  std::string name;           // Any text.
  std::string version;        // Printable ASCII with no quote, for the ETag.
  std::string_view shown_as;  // A content type, for a preview.
};

// Otherwise it is an attachment, since a browser must not run what a guest wrote on our origin.
HttpResponse DownloadResponse(const HttpRequest& request, Download download);

}  // namespace sandlot
