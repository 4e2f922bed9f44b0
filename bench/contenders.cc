#include "contenders.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <memory>
#include <vector>

#include "base/crypto.h"
#include "base/files.h"
#include "base/json_writer.h"
#include "base/process.h"
#include "connection.h"
#include "image/catalog.h"

namespace sandlot::bench {
namespace {

constexpr std::array kGuestEnvironment{"OPENBLAS_NUM_THREADS=1", "LANG=C.UTF-8"};

std::vector<std::string> WithInputs(std::vector<std::string> command, long n) {
  command.push_back(fmt::format(kInputs, n));
  return command;
}

Result<> CheckPrinted(const std::string& printed, long n) {
  return CheckTotal(Json::Parse(printed, 8).value_or(Json()), n, printed);
}

Result<> Spawn(const std::vector<std::string>& command, const std::string& root, long n) {
  return CheckPrinted(TRY(OutputOf(WithInputs(command, n), root)), n);
}

// The interpreter's command, as the arguments of `wrapper`.
Client WrappedClient(const Workload& workload, const std::string& image,
                     std::vector<std::string> wrapper) {
  const std::vector<std::string> interpreter = InterpreterCommand(workload, image);
  wrapper.insert(wrapper.end(), interpreter.begin(), interpreter.end());
  return std::bind_front(Spawn, std::move(wrapper), "");
}

}  // namespace

Result<> CheckTotal(const Json& outputs, long n, std::string_view reply) {
  if (outputs["total"].text() == std::to_string((2 * n) + 3)) return {};
  return Fail(fmt::format("wrong answer for {}: {}", n, reply));
}

std::vector<std::string> InterpreterCommand(const Workload& workload, const std::string& image) {
  const std::string code(workload.code);
  if (workload.is_python()) {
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
  const std::vector<std::string> environment(kGuestEnvironment.begin(), kGuestEnvironment.end());
  const std::vector<char*> argv = ExecArray(command);
  const std::vector<char*> envp = ExecArray(environment);
  Pipe output = TRY(MakePipe());
  const int theirs = output.write.get();
  // posix_spawn cannot chroot, and fork would slow the baseline down.
  // NOLINTBEGIN(bugprone-unsafe-functions)
  const pid_t pid = ::vfork();
  if (pid == 0) {
    ::dup2(theirs, STDOUT_FILENO);
    if (root.empty() || (::chroot(root.c_str()) == 0 && ::chdir("/") == 0)) {
      ::execve(argv[0], argv.data(), envp.data());
    }
    ::_exit(1);
  }
  // NOLINTEND(bugprone-unsafe-functions)
  if (pid < 0) return SystemError("fork");
  output.write = {};
  Result<std::string> printed = ReadAll(output.read.get(), "the output");
  int status = 0;
  ::waitpid(pid, &status, 0);
  return status == 0 ? printed : Fail(command.back() + " has failed");
}

std::string RequestFor(const Workload& workload, long n) {
  JsonWriter body;
  body.BeginObject().Member("language", workload.language).Member("code", workload.code);
  body.Member("inputs", Json::FromTrustedText(fmt::format(kInputs, n)));
  body.Member("input_fields", Json::FromTrustedText(R"([{"name":"records","type":"array"}])"));
  body.Member("output_fields", Json::FromTrustedText(R"([{"name":"total","type":"number"}])"));
  return body.EndObject().Take();
}

Client SandlotClient(const Workload& workload, unsigned short port) {
  return [workload, connection = std::make_shared<Connection>(port)](long n) -> Result<> {
    const Json reply = TRY(connection->Post("/v1/runs", RequestFor(workload, n)));
    return CheckTotal(reply["outputs"], n, reply.text());
  };
}

Client SpawnClient(const Workload& workload, const std::string& image) {
  return std::bind_front(Spawn, InterpreterCommand(workload, image), image);
}

// With a user namespace it would get no /proc within Docker's rig.
Client BubblewrapClient(const Workload& workload, const std::string& image) {
  return WrappedClient(workload, image,
                       {"/usr/bin/bwrap", "--unshare-ipc", "--unshare-pid", "--unshare-net",
                        "--unshare-uts", "--unshare-cgroup", "--die-with-parent", "--ro-bind",
                        image, "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"});
}

Client RuncClient(const Workload& workload, const std::string& image, const std::string& scratch) {
  return [bundle = RuncBundle::Make(image, scratch),
          command = InterpreterCommand(workload, image)](long n) -> Result<> {
    if (!bundle) return std::unexpected(bundle.error());
    return CheckPrinted(TRY(bundle->Run(WithInputs(command, n))), n);
  };
}

Result<Client> DockerClient(const Workload& workload, const std::string& image) {
  const auto docker = [](const std::vector<std::string>& arguments) {
    std::vector<std::string> command{"/usr/bin/env", "PATH=/usr/bin",
                                     "DOCKER_HOST=" + Environment("DOCKER_HOST"), "docker"};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return command;
  };
  const std::string images = TRY(OutputOf(
      docker({"images", "--quiet", fmt::format("localhost/sandlot:{}-*", ImageId(image))})));
  return WrappedClient(
      workload, image,
      docker({"run", "--rm", "--network=none", images.substr(0, images.find('\n'))}));
}

Result<RuncBundle> RuncBundle::Make(const std::string& image, const std::string& scratch) {
  RuncBundle bundle;
  bundle.name_ = "bench-" + RandomHex(6);
  bundle.directory_ = scratch + "/" + bundle.name_;
  bundle.image_ = image;
  TRY(CreateDirectories(bundle.directory_));
  TRY(RunProgram({"runc", "spec", "--bundle", bundle.directory_}));
  bundle.usual_ = TRY(Json::Parse(TRY(ReadFile(bundle.directory_ + "/config.json")), 16));
  return bundle;
}

Result<std::string> RuncBundle::Run(const std::vector<std::string>& command) const {
  JsonWriter json;
  // It merges members that come twice.
  json.BeginObject().Splice(usual_).Key("root").BeginObject().Member("path", image_).EndObject();
  json.Key("process").BeginObject().Member("terminal", false);
  json.Key("env").Array(kGuestEnvironment).Key("args").Array(command).EndObject().EndObject();
  TRY(WriteAll(TRY(Open(directory_ + "/config.json", O_WRONLY | O_TRUNC)).get(), json.Take(),
               "the bundle"));
  return OutputOf(
      {"/usr/sbin/runc", "--root", directory_ + "/state", "run", "--bundle", directory_, name_});
}

}  // namespace sandlot::bench
