// A running daemon's API, for the commands on workspaces.
#pragma once

#include "base/json.h"
#include "cli/api_key.h"
#include "cli/commands.h"
#include "http/client.h"

namespace sandlot {

class DaemonClient {
 public:
  // By default it is the daemon of these settings, with the operator's key.
  static Result<DaemonClient> For(const Settings& settings, const WorkspaceCommandOptions& options,
                                  const KeySource& key = kApiKey);

  // The request's URL is only a path. A refusal becomes an error with the daemon's message.
  Result<Json> Call(ClientRequest request);

  // The same, but it gives the reply whatever its status.
  Result<ClientReply> Fetch(ClientRequest request, std::string_view upgrade = {});

  // For a route that answers with events. Gives that of `result`, and passes the others to `take`.
  using OnEvent = std::function<Result<>(const std::string& name, const Json& data)>;
  Result<Json> CallForEvents(ClientRequest request, const OnEvent& take);

  // `name` is an id, APP/USER, or APP/USER/CHAT for a workspace of the scope `chat`. Gives its
  // route.
  enum class IfMissing : std::uint8_t { kCreate, kFail };
  Result<std::string> RouteOf(const std::string& name, IfMissing if_missing);

  // Calls `take` for each workspace that the query matches.
  Result<> List(const std::string& query, const std::function<void(const Json&)>& take);

  // Gives the first bytes; `http` carries the rest.
  Result<std::string> OpenWebSocket(const std::string& target);
  HttpClient& http() { return http_; }

 private:
  Result<ClientReply> Send(ClientRequest request, std::string_view upgrade = {});

  HttpClient http_;
  std::string url_;
  std::string authorization_;
  bool has_answered_ = false;
};

// Makes `call` for each workspace that the options name, and prints the records that it gives.
using WorkspaceCall =
    std::function<Result<Json>(DaemonClient&, const std::string& name, const std::string& route)>;
Result<int> ForEachWorkspace(const Settings& settings, const WorkspaceCommandOptions& options,
                             const Output& output, const WorkspaceCall& call);

// From the body of a reply that is not 2xx.
std::unexpected<Error> RefusalIn(const std::string& body);

}  // namespace sandlot
