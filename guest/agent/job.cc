#include "agent/job.h"

#include <fmt/core.h>

#include "agent/wide_path.h"
#include "base/embedded_file.h"
#include "channel/agent.h"

namespace sandlot {

std::vector<EmbeddedFile> ShellScript();

namespace agent {
namespace {

// The kernel refuses an argument of 128 KiB.
constexpr std::size_t kLongestArgument = 100'000;

std::vector<std::string> Interpreter(const std::string& language) {
  if (language == "python") return {"python3", "-uc"};
  if (language == "javascript") return {"node", "-e"};
  return {"bash", "-c"};
}

// A short program that runs the one on kScriptFd.
std::string Loader(const std::string& language) {
  if (language == "python") {
    return fmt::format("exec(compile(open({}, 'rb').read(), '<string>', 'exec'))", kScriptFd);
  }
  if (language == "javascript") {
    return fmt::format("eval(require('fs').readFileSync({}, 'utf8'))", kScriptFd);
  }
  return fmt::format("eval \"$(</dev/fd/{})\"", kScriptFd);
}

}  // namespace

std::string ShellStatePath(const std::string& name) {
  return fmt::format("{}/{}.sh", kShellDirectory, name);
}

std::string DirectoryOf(const Agent& agent, const Json& request) {
  const std::string given = request["directory"].String();
  return given.empty() || !IsTrue(request["expands"]) ? given : WidePath(given, agent.environment);
}

Job PlanJob(const Agent& agent, const Json& request) {
  const Variables own = VariablesOf(request["environment"]);
  const std::string directory = DirectoryOf(agent, request);
  const std::string shell = request["shell"].String();
  Job job{.tool = request["tool"],
          .environment = shell.empty() ? own : Variables(),
          .directory = fmt::format("{}/{}", kVolumePath, BaseOf(agent, request)),
          .make_directory = directory.empty(),
          .has_terminal = IsTrue(request["terminal"]),
          .user = agent.user};
  job.directory = directory.starts_with('/') ? directory : job.directory + directory;
  if (!request["uid"].is(Json::Kind::kNull)) job.user = UserWithId(NumberOf<uid_t>(request["uid"]));
  if (!request["gid"].is(Json::Kind::kNull)) job.user.gid = NumberOf<gid_t>(request["gid"]);
  job.environment.insert(agent.from_startup.begin(), agent.from_startup.end());
  job.environment.insert(agent.environment.begin(), agent.environment.end());
  if (job.has_terminal) job.environment.emplace("TERM", "xterm-256color");

  std::string code = request["command"].String();
  if (job.has_terminal && code.empty()) {
    job.arguments = {"bash", "-i"};
    return job;
  }
  const std::string language = request["language"].String();
  if (code.size() > kLongestArgument) job.script = std::exchange(code, Loader(language));
  job.arguments = Interpreter(language);
  if (shell.empty()) {
    job.arguments.push_back(std::move(code));
    return job;
  }
  // What the request names goes over what the shell remembers.
  job.arguments.insert(
      job.arguments.end(),
      {std::string(ShellScript().front().content), "bash", ShellStatePath(shell),
       IsTrue(request["background"]) ? "" : "save", directory.empty() ? "" : job.directory, code});
  for (const auto& [name, value] : own) job.arguments.push_back(fmt::format("{}={}", name, value));
  return job;
}

}  // namespace agent
}  // namespace sandlot
