#include "backend/hosted/hosted_engine.h"

#include <fmt/core.h>

#include <cmath>

#include "backend/guest_files.h"
#include "base/crypto.h"
#include "base/process.h"
#include "base/text.h"
#include "channel/agent.h"
#include "channel/container.h"
#include "http/websocket.h"
#include "jail/syscall_policy.h"

namespace sandlot {
namespace {

// Any user can upload there.
constexpr const char* kAgentUpload = "/tmp/.sandlot-agent";
constexpr const char* kFilterUpload = "/tmp/.sandlot-filter";

// It may be repeated. An agent that nobody calls leaves by itself, and has run nothing.
constexpr std::string_view kInstallAndStart = R"sh(set -e
mkdir -p {volume} "$(dirname {agent})"
if [ -e {agent_upload} ]; then chmod 755 {agent_upload}; mv -f {agent_upload} {agent}; fi
if [ -e {filter_upload} ]; then mv -f {filter_upload} {filter}; fi
echo {digests} | sha256sum -c >/dev/null
chown 0:0 {agent} {filter}
exec {agent} {argument})sh";

Epitaph Carry(HttpClient& connection, std::string received, int daemon) {
  Result<> state;
  std::string unsent;
  bool is_heartbeat = false;
  auto heard_at = Clock::now();
  const auto on_message = [&](WebSocket::Kind, std::string_view message) {
    heard_at = Clock::now();
    is_heartbeat = is_heartbeat || message.empty();
    if (state) state = WriteAll(daemon, message, "to the daemon");
  };
  WebSocket socket(
      WebSocket::Role::kClient,
      {.write = [&](std::string_view bytes) { unsent += bytes; }, .on_message = on_message});
  const auto flush = [&]() -> Result<> {
    if (Clock::now() - heard_at > kLongestChannelSilence) return Fail("silent");
    return state ? connection.Send(std::exchange(unsent, {}), daemon) : state;
  };
  const auto from_server = [&](std::string_view bytes) -> Result<> {
    if (!socket.Receive(bytes)) return Fail("closed");
    if (std::exchange(is_heartbeat, false)) socket.Send(WebSocket::Kind::kBinary, "");
    return flush();
  };
  const auto from_local = [&](std::string_view bytes) {
    socket.Send(WebSocket::Kind::kBinary, bytes);
    return flush();
  };
  connection.Join(daemon, std::move(received),
                  {.from_server = from_server, .from_local = from_local});
  return Epitaph::Of(Epitaph::Cause::kEngineFailed,
                     "the connection to the provider's sandbox was lost");
}

}  // namespace

Result<> HostedEngine::Prepare() {
  agent_ = AgentProgram().front().content;
  filter_ = TRY(CompileWorkspaceFilter()).bpf;
  digests_ = fmt::format("{}  {}\n{}  {}", Sha256Hex(agent_), kAgentPath, Sha256Hex(filter_),
                         kWorkspaceFilterPath);
  return {};
}

Result<> HostedEngine::SetAside(const std::string& /*disk*/) {
  return Fail("a provider cannot mark a disk", ErrorKind::kUnsupported);
}

Result<> HostedEngine::SetFrozen(const std::string& /*disk*/, bool /*is_frozen*/) {
  return Fail("a provider's pause would cut the agent's channel", ErrorKind::kUnsupported);
}

Result<ClientRequest> HostedEngine::StartAgent(const ProviderApi& api, Foothold& sandbox,
                                               Root root) const {
  const std::string script = AsRoot(fmt::format(
      kInstallAndStart, fmt::arg("volume", kVolumePath), fmt::arg("agent", kAgentPath),
      fmt::arg("filter", kWorkspaceFilterPath), fmt::arg("agent_upload", kAgentUpload),
      fmt::arg("filter_upload", kFilterUpload), fmt::arg("digests", ShellQuoted(digests_)),
      fmt::arg("argument", kHostedArgument)));
  // With the one that it has, it starts even if its disk is full.
  Foothold::Outcome started = root == Root::kKept ? TRY(sandbox.Run(script)) : Foothold::Outcome();
  if (!started.succeeded) {
    TRY(sandbox.Upload(kAgentUpload, agent_));
    TRY(sandbox.Upload(kFilterUpload, filter_));
    started = TRY(sandbox.Run(script));
  }
  // A login shell may have printed something first.
  const std::string_view output = Trim(started.output);
  const std::vector<std::string_view> words = Split(output.substr(output.rfind('\n') + 1), ' ');
  const auto port = words.size() == 2 ? ParseNumber<std::uint16_t>(words[0]) : std::nullopt;
  if (!started.succeeded || !port || !IsPlainName(words[1], "", 128))
    return api.Failure("cannot start Sandlot's agent in its image", started.errors);
  ClientRequest request = TRY(sandbox.RequestTo(*port));
  request.headers.emplace_back(kChannelSecretHeader, words[1]);
  return request;
}

Result<Epitaph> HostedEngine::HostAgent(const ProviderApi& api, Foothold& sandbox, Root root,
                                        int daemon, const std::function<void()>& on_up) const {
  // A secret works once, and a failed call may have used it up.
  for (Retries retries(options_.retry_time);;) {
    const ClientRequest request = TRY(StartAgent(api, sandbox, root));
    HttpClient connection;
    Result<ClientReply> reply = connection.Upgrade(request, "websocket");
    if (reply && reply->status == 101) {
      on_up();
      return Carry(connection, std::move(reply->body), daemon);
    }
    if (!retries.Wait()) {
      return api.Failure(
          "does not pass a WebSocket to its sandbox",
          reply ? fmt::format("status {} {}", reply->status, reply->body) : reply.error().message);
    }
    root = Root::kKept;
  }
}

std::string AsRoot(std::string_view script) {
  return fmt::format(R"sh([ "$(id -u)" = 0 ] && as= || as='sudo -n'; exec $as sh -c {})sh",
                     ShellQuoted(script));
}

std::string ReferenceOf(const WorkspaceEngine::Machine& machine) {
  return machine.image.starts_with(kProvidersImage) ? machine.image.substr(kProvidersImage.size())
                                                    : "";
}

std::string QuantityText(MiB size) { return fmt::format("{}Mi", size.count); }
std::string QuantityText(double cores) { return fmt::format("{}m", std::lround(cores * 1000)); }

WorkspaceCapabilities HostedCapabilities(const ProviderOptions& options, NetworkControl otherwise) {
  WorkspaceCapabilities can{.root = true, .is_hosted = true, .network = otherwise};
  if (options.accept_unenforced_network == "public") can.network = NetworkControl::kPublicAccepted;
  if (options.accept_unenforced_network == "any") can.network = NetworkControl::kAnyAccepted;
  return can;
}

Result<std::string> FindProvidersImage(const std::string& reference, const std::string& name) {
  if (name.empty()) return std::string(kProvidersImage) + reference;
  if (name.starts_with(kProvidersImage)) return name;
  return Invalid(fmt::format("there is no image {}; a provider has only its own", Quoted(name)));
}

}  // namespace sandlot
