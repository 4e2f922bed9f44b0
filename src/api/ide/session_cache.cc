#include "api/ide/session_cache.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/holder.h"

namespace sandlot::ide {
namespace {

constexpr std::size_t kMostKnownSessions = 2000;

}  // namespace

std::optional<std::string> SessionCache::Recall(const std::string& session) const {
  const auto found = known_.find(Sha256Bytes(session));
  if (found == known_.end() || Clock::now() - found->second.since >= context_.options.cache_time)
    return std::nullopt;
  return found->second.workspace;
}

AppClient::Started SessionCache::LookUp(const std::string& session, AppClient::Verified done) {
  const std::string key = Sha256Bytes(session);
  known_.erase(key);
  if (!questions_.contains(key)) {
    std::unique_ptr<Operation> asking = TRY(
        context_.app.VerifySession(session, std::bind_front(&SessionCache::OnAnswer, this, key)));
    questions_[key].asking = std::move(asking);
  }
  auto& waiters = questions_[key].waiters;
  std::erase_if(waiters, [](const auto& waiter) { return waiter.expired(); });
  return Hold(std::move(done), waiters.emplace_back());
}

void SessionCache::OnAnswer(const std::string& key, const Result<Grant>& grant) {
  const auto question = questions_.extract(key);
  if (grant) known_[key] = {.workspace = grant->workspace, .since = Clock::now()};
  if (known_.size() > kMostKnownSessions) {
    known_.erase(
        std::ranges::min_element(known_, {}, [](const auto& entry) { return entry.second.since; }));
  }
  for (const auto& waiter : question.mapped().waiters) {
    if (const auto done = waiter.lock()) (*done)(grant);
  }
}

}  // namespace sandlot::ide
