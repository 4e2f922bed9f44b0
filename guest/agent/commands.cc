#include "agent/commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "agent/job.h"
#include "agent/transfer.h"
#include "base/descriptors.h"
#include "base/files.h"

namespace sandlot::agent {
namespace {

constexpr std::size_t kMostLive = 128;
constexpr std::size_t kMostRemembered = 100;
constexpr std::size_t kMostRememberedBytes = 32 << 20;

struct Attachment final : Operation {
  ~Attachment() override {
    observation.reset();
    if (on_left) on_left(*command);
    command->ReadOutput();
  }

  std::shared_ptr<Command> command;
  std::unique_ptr<Operation> observation;
  std::function<void(Command&)> on_left;
};

Result<> CheckShellExists(const Json& request) {
  const std::string shell = request["shell"].String();
  if (!IsTrue(request["shell_exists"]) || Exists(ShellStatePath(shell))) return {};
  return Fail("there is no session " + Quoted(shell), ErrorKind::kNotFound);
}

Result<> CheckDirectory(const std::string& path) {
  if (std::error_code unused; path.empty() || std::filesystem::is_directory(path, unused))
    return {};
  return Invalid(fmt::format("the working directory {} does not exist", Quoted(ToUtf8(path))));
}

Call Done(Stream& stream, const Json& result) {
  stream.Finish(result);
  return nullptr;
}

}  // namespace

std::unique_ptr<Operation> Attach(std::shared_ptr<Command> command, Command::Observer observer,
                                  std::function<void(Command&)> on_left) {
  auto attachment = std::make_unique<Attachment>();
  attachment->observation = command->Observe(std::move(observer));
  attachment->command = std::move(command);
  attachment->on_left = std::move(on_left);
  return attachment;
}

void Commands::ForgetOldest() {
  std::size_t count = 0;
  std::size_t bytes = 0;
  commands_.remove_if([&](const std::shared_ptr<Command>& command) {
    if (!command->is_over()) return false;
    for (const Part part : {Part::kData, Part::kErrorData})
      bytes += command->output(part).held().size();
    return ++count > kMostRemembered || bytes > kMostRememberedBytes;
  });
}

Result<> Commands::CheckShellIsFree(const std::string& shell) const {
  for (const auto& command : commands_) {
    if (shell.empty() || command->held_shell() != shell || command->has_finished()) continue;
    return Fail(fmt::format("the shell is busy with the command {}", command->id()),
                ErrorKind::kConflict);
  }
  return {};
}

Result<std::shared_ptr<Command>> Commands::Start(const Json& request) {
  ForgetOldest();
  if (std::cmp_greater_equal(std::ranges::count(commands_, false, &Command::is_over), kMostLive)) {
    return Fail(
        fmt::format("{} commands still have processes, the most that may; kill one", kMostLive),
        ErrorKind::kBusy);
  }
  return commands_.emplace_front(TRY(StartUnlisted(request)));
}

Result<std::shared_ptr<Command>> Commands::StartUnlisted(const Json& request) {
  auto command = std::make_shared<Command>(agent_, spawner_, request);
  TRY(CheckShellIsFree(command->held_shell()));
  TRY(command->Start(request));
  return command;
}

Call Commands::Exec(const Json& request, Stream& stream) {
  TRY(CheckShellExists(request));
  if (IsTrue(request["expands"])) TRY(CheckDirectory(DirectoryOf(agent_, request)));
  const std::shared_ptr<Command> started = TRY(Start(request));
  Command& command = *started;
  const bool is_background = IsTrue(request["background"]);
  const bool is_terminal = IsTrue(request["terminal"]);
  const bool is_streamed = is_terminal || IsTrue(request["stream"]);
  const auto answer = [&] { stream.Finish(command.Describe()); };
  if (is_background && !IsTrue(request["stdin"])) return Done(stream, command.Describe());
  const auto on_input = [&, answer, is_background](Part part, std::string_view bytes) {
    if (part == Part::kEnd) command.EndInput();
    if (part == Part::kEnd && is_background) answer();
    if (part == Part::kData) command.WriteInput(bytes);
    if (!is_background && command.is_input_full()) stream.Pause();
  };
  stream.Listen({.on_part = on_input,
                 .on_note = [&](const Json& size) { command.Resize(size); },
                 .on_room = [&] { command.ReadOutput(); }});
  if (is_background) return Attach(started, {}, &Command::EndInput);
  if (is_streamed)
    stream.Note(JsonWriter().BeginObject().Member("id", command.id()).EndObject().TakeJson());
  const auto on_left = [is_terminal, stays = IsTrue(request["outlives_caller"])](Command& left) {
    if (is_terminal) return left.HangUp();
    if (!left.has_finished() && !stays) left.Kill("killed", "its caller hung up");
  };
  return Attach(started,
                {.stream = is_streamed ? &stream : nullptr,
                 .on_finished = answer,
                 .on_input_taken = [&] { stream.Resume(); }},
                on_left);
}

Result<std::shared_ptr<Command>> Commands::Find(const Json& request) const {
  const std::string id = request["id"].String();
  auto found = std::ranges::find(commands_, id, &Command::id);
  if (found == commands_.end() && IsTrue(request["interrupts"]) && !id.empty())
    found = std::ranges::find(commands_, id, &Command::held_shell);
  if (found != commands_.end()) return *found;
  return Fail(fmt::format("there is no command {}; a workspace remembers its last {}, or {} MiB of "
                          "their output, until it stops",
                          Quoted(id), kMostRemembered, kMostRememberedBytes >> 20U),
              ErrorKind::kNotFound);
}

Call Commands::List(const Json& /*request*/, Stream& stream) {
  JsonWriter json;
  json.BeginObject().Key("commands").BeginArray();
  for (const auto& command : commands_) {
    command->WriteSummary(json.BeginObject())
        .Member("has_processes", !command->is_over())
        .EndObject();
  }
  return Done(stream, json.EndArray().EndObject().TakeJson());
}

Call Commands::Get(const Json& request, Stream& stream) {
  return Done(stream, TRY(Find(request))->Describe());
}

Call Commands::Kill(const Json& request, Stream& stream) {
  const std::shared_ptr<Command> command = TRY(Find(request));
  if (IsTrue(request["interrupts"])) {
    if (command->is_over()) return Fail("the command has ended", ErrorKind::kConflict);
    command->Interrupt();
    return Done(stream, EmptyObject());
  }
  const int signal = NumberOf<int>(request["signal"]);
  if (signal != SIGKILL || command->is_over()) {
    command->Signal(signal);
    return Done(stream, command->Describe());
  }
  command->Kill("killed", "it was killed on request");
  return Attach(command,
                {.on_over = [&stream, &over = *command] { stream.Finish(over.Describe()); }});
}

Call Commands::Follow(const Json& request, Stream& stream) {
  const std::shared_ptr<Command> followed = TRY(Find(request));
  Command& command = *followed;
  stream.Note(JsonWriter().BeginObject().Member("id", command.id()).EndObject().TakeJson());
  for (const Part part : {Part::kData, Part::kErrorData})
    stream.Send(part, command.output(part).Text());
  if (command.has_finished()) return Done(stream, command.Describe());
  stream.Listen({.on_room = [&] { command.ReadOutput(); }});
  return Attach(followed,
                {.stream = &stream, .on_finished = [&] { stream.Finish(command.Describe()); }});
}

Call Commands::ReadLog(const Json& request, Stream& stream) {
  const std::shared_ptr<Command> command = TRY(Find(request));
  const Output& output =
      command->output(IsTrue(request["stderr"]) ? Part::kErrorData : Part::kData);
  if (output.log() >= 0)
    return SendFile(UniqueFd(::fcntl(output.log(), F_DUPFD_CLOEXEC, 0)), stream);
  return SendFile(TRY(FileInMemory(output.Text(), "a log")), stream);
}

Call Commands::ForgetShell(const Json& request, Stream& stream) {
  const std::string shell = request["shell"].String();
  TRY(CheckShellExists(request));
  TRY(CheckShellIsFree(shell));
  ::unlink(ShellStatePath(shell).c_str());
  return Done(stream, Json::FromTrustedText(R"({"deleted":true})"));
}

}  // namespace sandlot::agent
