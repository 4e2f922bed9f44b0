#include "contenders.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <memory>
#include <vector>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/process.h"
#include "connection.h"

namespace sandlot::bench {
namespace {

Result<> Spawn(std::vector<std::string> command, const std::string& root, long n) {
  command.push_back(fmt::format(kInputs, n));
  const std::string printed = TRY(OutputOf(command, root));
  return CheckTotal(Json::Parse(printed, 8).value_or(Json()), n, printed);
}

}  // namespace

Result<> CheckTotal(const Json& outputs, long n, std::string_view reply) {
  if (outputs["total"].text() == std::to_string((2 * n) + 3)) return {};
  return Fail(fmt::format("wrong answer for {}: {}", n, reply));
}

std::vector<std::string> InterpreterCommand(const Workload& workload, const std::string& image) {
  const std::string code(workload.code);
  if (workload.language == "python") {
    return {"/usr/bin/python3", "-c",
            code +
                "import json, sys, types\n"
                "print(json.dumps(run(types.SimpleNamespace(**json.loads(sys.argv[1])))))"};
  }
  return {Exists(image + "/opt/node") ? "/opt/node/bin/node" : "/usr/bin/node", "-e",
          code +
              "main(JSON.parse(process.argv[1]).records)"
              ".then((outputs) => console.log(JSON.stringify(outputs)))"};
}

Result<std::string> OutputOf(const std::vector<std::string>& command, const std::string& root) {
  const std::vector<std::string> environment{"OPENBLAS_NUM_THREADS=1", "LANG=C.UTF-8"};
  const std::vector<char*> argv = ExecArray(command);
  const std::vector<char*> envp = ExecArray(environment);
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("make a pipe");
  const UniqueFd output(ends[0]);
  UniqueFd theirs(ends[1]);
  // posix_spawn cannot chroot, and fork would slow the baseline down.
  // NOLINTBEGIN(bugprone-unsafe-functions)
  const pid_t pid = ::vfork();
  if (pid == 0) {
    ::dup2(ends[1], STDOUT_FILENO);
    if (root.empty() || (::chroot(root.c_str()) == 0 && ::chdir("/") == 0)) {
      ::execve(argv[0], argv.data(), envp.data());
    }
    ::_exit(1);
  }
  // NOLINTEND(bugprone-unsafe-functions)
  if (pid < 0) return SystemError("fork");
  theirs = {};
  Result<std::string> printed = ReadAll(output.get(), "the output");
  int status = 0;
  ::waitpid(pid, &status, 0);
  return status == 0 ? printed : Fail(command.back() + " has failed");
}

Client SandlotClient(const Workload& workload, unsigned short port) {
  return [workload, connection = std::make_shared<Connection>(port)](long n) -> Result<> {
    JsonWriter body;
    body.BeginObject().Member("language", workload.language).Member("code", workload.code);
    body.Member("inputs", Json::FromTrustedText(fmt::format(kInputs, n)));
    body.Member("input_fields", Json::FromTrustedText(R"([{"name":"records","type":"array"}])"));
    body.Member("output_fields", Json::FromTrustedText(R"([{"name":"total","type":"number"}])"));
    const Json reply = TRY(connection->Post("/v1/runs", body.EndObject().Take()));
    return CheckTotal(reply["outputs"], n, reply.text());
  };
}

Client SpawnClient(const Workload& workload, const std::string& image) {
  return std::bind_front(Spawn, InterpreterCommand(workload, image), image);
}

Client WrappedClient(const Workload& workload, const std::string& image,
                     std::vector<std::string> wrapper) {
  const std::vector<std::string> interpreter = InterpreterCommand(workload, image);
  wrapper.insert(wrapper.end(), interpreter.begin(), interpreter.end());
  return std::bind_front(Spawn, std::move(wrapper), "");
}

Client BubblewrapClient(const Workload& workload, const std::string& image) {
  return WrappedClient(workload, image,
                       {"/usr/bin/bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", image,
                        "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"});
}

}  // namespace sandlot::bench
