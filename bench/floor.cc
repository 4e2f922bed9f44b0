#include "floor.h"

#include <fmt/core.h>

#include <filesystem>

#include "backend/guest_files.h"
#include "backend/job_writer.h"
#include "backend/runtimes.h"
#include "base/files.h"
#include "base/json_writer.h"
#include "base/process.h"
#include "channel/spawn.h"

namespace sandlot {
std::vector<EmbeddedFile> FloorShims();
}  // namespace sandlot

namespace sandlot::bench {
namespace {

Result<> WriteRunners(const std::string& directory) {
  for (const std::vector<EmbeddedFile>& files : {FloorShims(), GuestFiles()}) {
    for (const EmbeddedFile& file : files) {
      const std::filesystem::path path = std::filesystem::path(directory) / file.name;
      TRY(CreateDirectories(path.parent_path()));
      if (!Exists(path)) TRY(CreateFile(path, file.content, 0755));
    }
  }
  return {};
}

// Bubblewrap only lays out the files that the server expects, once.
Result<> ExecFloorServer(const Program& program, const std::string& image,
                         const std::string& runners, int control) {
  std::vector<std::string> command{
      "/usr/bin/bwrap",     "--ro-bind", image,           "/",     "--ro-bind",    runners,
      kGuestFilesDirectory, "--proc",    "/proc",         "--dev", "/dev",         "--tmpfs",
      "/sandbox",           "--dir",     "/sandbox/code", "--dir", kWorkDirectory, "--chdir",
      kWorkDirectory};
  for (const std::string& variable : program.environment) {
    const std::size_t split = variable.find('=');
    command.insert(command.end(),
                   {"--setenv", variable.substr(0, split), variable.substr(split + 1)});
  }
  command.insert(command.end(), program.arguments.begin(), program.arguments.end());
  const UniqueFd proc = TRY(Open("/proc", O_RDONLY));
  const Pipe console = TRY(MakePipe());
  static_assert(kControlFd == 3 && kProcFd == 4);
  TRY(RenumberDescriptors(
      {STDIN_FILENO, console.write.get(), STDERR_FILENO, control, proc.get(), console.read.get()}));
  ::execve(command[0].c_str(), ExecArray(command).data(), ExecArray({}).data());
  return SystemError("start", command[0]);
}

Result<> RunOnFloor(const Workload& workload, int server, long n) {
  JsonWriter payload;
  payload.BeginObject().Member("convention", workload.is_python() ? "typed_run" : "named_main");
  payload.Member("code", workload.code).Member("max_depth", 8);
  payload.Member("input_types", Json::FromTrustedText(R"({"records":"array"})"));
  payload.Member("output_types", Json::FromTrustedText(R"({"total":"number"})"));
  payload.Member("inputs", Json::FromTrustedText(fmt::format(kInputs, n)));
  const Job job{.payload = payload.EndObject().Take()};
  const Pipe in = TRY(MakePipe());
  Pipe out = TRY(MakePipe());
  TRY(WriteAll(in.write.get(), TRY(JobWriter(job, RunLimits()).Peek()), "a job"));
  if (!SendMessage(server, SpawnRequest{}, std::array{in.read.get(), out.write.get()}))
    return SystemError("reach the floor's server");
  out.write = {};
  const std::string result = TRY(ReadAll(out.read.get(), "a result"));
  return CheckTotal(Json::Parse(result, 8).value_or(Json())["outputs"], n, result);
}

}  // namespace

Result<Client> FloorClient(const Workload& workload, const std::string& image,
                           const std::string& scratch) {
  const std::string runners = scratch + "/floor";
  TRY(WriteRunners(runners));
  const Language language = workload.is_python() ? Language::kPython : Language::kJavaScript;
  const Program program = ProgramFor(Runtimes()[GuessRuntime(language, workload.code)], {});
  SocketPair control = MakeMessageSockets();
  const auto server = std::make_shared<Child>(TRY(
      Child::Fork([&] { return ExecFloorServer(program, image, runners, control.theirs.get()); })));
  control.theirs = {};
  ServerReady ready;
  AttachedFds unused;
  if (!ReceiveMessage(control.ours.get(), ready, unused))
    return SystemError("hear from the floor's server");
  return [workload, server, socket = std::make_shared<UniqueFd>(std::move(control.ours))](long n) {
    return RunOnFloor(workload, socket->get(), n);
  };
}

}  // namespace sandlot::bench
