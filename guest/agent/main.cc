// The agent serves the calls in channel/agent.h, and ends when its channel does. Without arguments
// it is PID 1 of a native workspace; channel/container.h has its other jobs.

#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>

#include "agent/contained.h"
#include "agent/dial.h"
#include "agent/edits.h"
#include "agent/hosted.h"
#include "agent/incoming.h"
#include "agent/one_run.h"
#include "agent/proxy_port.h"
#include "agent/search.h"
#include "agent/startup.h"
#include "agent/tools.h"
#include "agent/transfer.h"
#include "agent/usage.h"
#include "agent/watch.h"
#include "base/files.h"
#include "channel/agent.h"
#include "channel/channel.h"
#include "channel/container.h"

namespace sandlot::agent {
namespace {

using Handler = std::function<Call(const Json&, Stream&)>;

std::map<std::string, Handler> Handlers(Agent& agent, Commands& commands, ProxyPort& proxy_port) {
  const auto with_agent = [&](auto call) { return std::bind_front(call, std::ref(agent)); };
  const auto on_commands = [&](auto call) { return std::bind_front(call, &commands); };
  const auto on_files = [&](auto work) {
    return std::bind_front(OffTheLoop, std::ref(agent), work);
  };
  const auto configure = [&](const Json& request, Stream& stream) {
    stream.Finish(Configure(agent, request));
    return Call();
  };
  return {
      {"configure", configure},
      {"startup", std::bind_front(RunStartupScript, std::ref(agent), std::ref(commands))},
      {"exec", on_commands(&Commands::Exec)},
      {"commands", on_commands(&Commands::List)},
      {"command", on_commands(&Commands::Get)},
      {"kill", on_commands(&Commands::Kill)},
      {"follow", on_commands(&Commands::Follow)},
      {"log", on_commands(&Commands::ReadLog)},
      {"forget_shell", on_commands(&Commands::ForgetShell)},
      {"read", with_agent(ReadFileCall)},
      {"write", with_agent(WriteFileCall)},
      {"watch", with_agent(WatchCall)},
      {"dial", with_agent(DialCall)},
      {"accept", std::bind_front(&ProxyPort::Accept, &proxy_port)},
      {"pack", std::bind_front(ToolCall, std::ref(agent), std::ref(commands))},
      {"unpack", std::bind_front(ToolCall, std::ref(agent), std::ref(commands))},
      {"skills", on_files(PruneSkills)},
      {"resolve", on_files(Resolve)},
      {"stat", on_files(Stat)},
      {"mkdir", on_files(MakeDirectory)},
      {"chmod", on_files(SetPermissions)},
      {"usage", on_files(MeasureUsage)},
      {"move", on_files(Move)},
      {"delete", on_files(Delete)},
      {"replace", on_files(ReplaceText)},
      {"list", on_files(ListEntries)},
      {"grep", on_files(Grep)},
  };
}

// With `outlet`, the channel is two pipes.
[[noreturn]] void Serve(UniqueFd outlet = {}, const char* proxy_address = "127.0.0.1") {
  ::mallopt(M_ARENA_MAX, 1);
  // As PID 1 we then get no signal from within the workspace, and no orphan stays a zombie.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGCHLD, SIG_IGN);
  Agent agent;
  Commands commands(agent);
  ProxyPort proxy_port(agent.loop, proxy_address);
  const std::map<std::string, Handler> handlers = Handlers(agent, commands, proxy_port);
  const auto serve = [&](const Json& request, Stream& stream) {
    const auto handler = handlers.find(request["call"].String());
    return Served(handler != handlers.end()
                      ? handler->second(request, stream)
                      : Fail("the agent has no such call", ErrorKind::kUnsupported),
                  stream);
  };
  Channel channel(agent.loop, UniqueFd(kChannelFd), [] { ::_exit(0); }, serve);
  if (outlet) {
    channel.WriteTo(agent.loop, std::move(outlet));
    agent.workers.Post([] {});  // While commands have not used up the container's processes.
  }
  agent.loop.Run();
  ::_exit(1);
}

Result<> ServeInContainer(std::string_view job, const std::string& argument) {
  if (job == kInitArgument) return WaitAsInit();
  if (job == kLayOutArgument) return LayOutVolume(argument);
  if (job == kHostedArgument) {
    TRY(AwaitDaemon());
    Serve(TRY(SettleInWorkspace()), kHostedProxyAddress);
  }
  if (job == kWorkspaceArgument) TRY(ApplyFilterFile(kWorkspaceFilterPath));
  UniqueFd outlet = job == kWorkspaceArgument ? TRY(SettleInWorkspace()) : UniqueFd();
  TRY(TakeContainer());
  outlet ? Serve(std::move(outlet)) : ServeOneRun();
  return {};
}

}  // namespace
}  // namespace sandlot::agent

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory throws, and should abort.
int main(int argc, char** argv) {
  using namespace sandlot;
  ::prctl(PR_SET_DUMPABLE, 0);
  ::prctl(PR_SET_NAME, kAgentName);
  if (argc < 2) agent::Serve();
  if (argv[1] == agent::kSuperviseArgument) return agent::Supervise();
  const Result<> served = agent::ServeInContainer(argv[1], argv[argc - 1]);
  if (!served) std::ignore = WriteAll(STDERR_FILENO, served.error().message + "\n", "");
  return served ? 0 : 1;
}
