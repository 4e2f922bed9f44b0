// Blocking requests from any thread, which reuse the connections of earlier ones.
#pragma once

#include <mutex>
#include <vector>

#include "http/client.h"

namespace sandlot {

class HttpClientPool {
 public:
  explicit HttpClientPool(ClientTransport transport) : transport_(std::move(transport)) {}

  Result<ClientReply> Fetch(const ClientRequest& request);

 private:
  ClientTransport transport_;
  std::mutex mutex_;
  std::vector<HttpClient> idle_;
};

}  // namespace sandlot
