// Answers a GET with a file whose bytes never change, or with the range of it that was asked for.
#pragma once

#include "http/message.h"

namespace sandlot {

struct Download {
  FileBody whole;
  std::string name;     // Any text.
  std::string version;  // Printable ASCII with no quote, for the ETag.
};

// Always as an attachment, since a browser must not run what a guest wrote.
HttpResponse DownloadResponse(const HttpRequest& request, Download download);

}  // namespace sandlot
