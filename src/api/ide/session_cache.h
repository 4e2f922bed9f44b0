// Which workspace a preview session is for. Only FastGPT can tell, and a page asks for many files
// at once, so they share one question and its answer is kept for a while.
#pragma once

#include <map>
#include <vector>

#include "api/ide/context.h"

namespace sandlot::ide {

class SessionCache {
 public:
  explicit SessionCache(ProxyContext& context) : context_(context) {}

  std::optional<std::string> Recall(const std::string& session) const;
  AppClient::Started LookUp(const std::string& session, AppClient::Verified done);

 private:
  struct Known {
    std::string workspace;
    Clock::time_point since;
  };
  struct Question {
    std::unique_ptr<Operation> asking;
    std::vector<std::weak_ptr<AppClient::Verified>> waiters;
  };

  void OnAnswer(const std::string& key, const Result<Grant>& grant);

  ProxyContext& context_;
  // Both are by the session's digest, so that the time of a search tells nothing of a session.
  std::map<std::string, Known> known_;
  std::map<std::string, Question> questions_;
};

}  // namespace sandlot::ide
