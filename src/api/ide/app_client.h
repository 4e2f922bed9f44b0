// Our requests to FastGPT. It calls the daemon back before it answers, so they wait on threads of
// their own, which nothing else needs.
#pragma once

#include "api/ide/options.h"
#include "base/json.h"
#include "base/workers.h"
#include "http/client.h"

namespace sandlot::ide {

// What FastGPT says of a ticket or a preview session that it accepts.
struct Grant {
  std::string workspace;
  std::uint64_t largest_message = 0;
};

// The workspace's id in an endpoint that one of our doors gave out. It is only read, never dialled.
Result<std::string> WorkspaceIdIn(std::string_view sandbox_url);

class AppClient {
 public:
  using Started = Result<std::unique_ptr<Operation>>;
  using Verified = std::function<void(const Result<Grant>&)>;

  AppClient(EventLoop& loop, AgentProxyOptions options);
  ~AppClient();

  // Whatever is not an acceptance is kForbidden.
  Started VerifyTicket(std::string_view ticket, Verified done);
  Started VerifySession(const std::string& session, Verified done);

  // It is kForbidden only if FastGPT has refused.
  Started KeepAlive(const Json& holder, std::function<void(const Result<>&)> done);

 private:
  // Each kind of request has one, so that a flood of made-up sessions closes no editor.
  struct Lane {
    explicit Lane(EventLoop& loop);

    std::shared_ptr<bool> places = std::make_shared<bool>();  // Each request holds a copy.
    Workers workers;
  };

  Started Ask(Lane& lane, ClientRequest request,
              std::function<void(const Result<ClientReply>&)> done);
  Started Verify(Lane& lane, ClientRequest request, Verified done);

  AgentProxyOptions options_;
  UniqueFd stopping_;  // A socket that is shut down when we are, which ends every request.
  Lane tickets_;
  Lane sessions_;
  Lane keepalives_;
};

}  // namespace sandlot::ide
