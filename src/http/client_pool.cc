#include "http/client_pool.h"

namespace sandlot {

Result<ClientReply> HttpClientPool::Fetch(const ClientRequest& request) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.emplace_back(transport_);
  HttpClient client = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  Result<ClientReply> reply = client.Fetch(request);
  lock.lock();
  idle_.push_back(std::move(client));
  return reply;
}

}  // namespace sandlot
