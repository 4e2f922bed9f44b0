#include "context/contexts.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "context/client.h"
#include "workspace/calls.h"

namespace sandlot {
namespace {

constexpr std::size_t kLongestName = 100;
// A driver may end between its start and the cell, as when another call resets it.
constexpr int kMostStarts = 3;
// The driver keeps the time. The command's own timeout is for a driver that does not answer.
constexpr Seconds kDriverPatience{30};

std::string KeyOf(const ContextName& context) {
  return fmt::format("{}-{}", context.language,
                     Sha256Hex(context.name + "/" + context.chat).substr(0, 24));
}

JsonWriter& WriteName(JsonWriter& json, const ContextName& context) {
  json.Member("language", context.language).Member("name", context.name);
  return json.Member("chat", context.chat.empty() ? Json() : Json::FromString(context.chat));
}

Json ReadList(std::string_view lines) {
  JsonWriter json;
  json.BeginArray();
  for (std::size_t count = 0; count < 2 * kMostContexts && !lines.empty(); ++count) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    const Result<Json> about = Json::Parse(std::string(line), 1);
    if (!about) continue;
    const auto text = [&](const char* name) {
      return Abbreviate(ToUtf8((*about)[name].String()), 256);
    };
    WriteName(json.BeginObject(), {text("language"), text("chat"), text("name")});
    json.Member("cells", ParseNumber<std::uint64_t>((*about)["cells"].text()).value_or(0));
    json.Member("busy", (*about)["busy"].text() == "true").EndObject();
  }
  return json.EndArray().TakeJson();
}

}  // namespace

class Contexts::Running final : public Operation {
 public:
  Running(Contexts contexts, Cell cell, Seconds timeout, Done<CellReport> done)
      : contexts_(std::move(contexts)),
        cell_(std::move(cell)),
        key_(KeyOf(cell_.context)),
        timeout_(timeout),
        done_(std::move(done)) {}

  Result<> Begin() {
    return cell_.resets ? Ask({.call = "forget " + key_}, &Running::OnForgotten) : Send();
  }

 private:
  using Step = Result<> (Running::*)(ClientOutcome&);

  Result<> Ask(ClientCommand command, Step next) {
    command.chat = cell_.context.chat;
    const auto then = [this, next](Result<ClientOutcome> outcome) {
      const Result<> stepped = outcome ? (this->*next)(*outcome) : std::unexpected(outcome.error());
      if (!stepped) std::exchange(done_, nullptr)(std::unexpected(stepped.error()));
    };
    command_ =
        TRY(RunClient(contexts_.workspaces_, contexts_.project_, contexts_.id_, command, then));
    return {};
  }

  Result<> Send() {
    JsonWriter json;
    json.BeginObject().Member("code", cell_.code).Member("timeout_seconds", timeout_.count());
    std::string input = json.EndObject().Take();
    // It may wait for its turn as long as it may run.
    const Seconds patience = std::max(timeout_, Seconds(1));
    return Ask({.call = fmt::format("run {} {:.3f} {}", key_, patience.count(), input.size()),
                .input = std::move(input),
                .timeout = patience + timeout_ + kDriverPatience},
               &Running::OnAnswered);
  }

  Result<> Start() {
    if (++starts_ > kMostStarts)
      return Fail("the context ends as soon as it has started", ErrorKind::kWorkspaceFailed);
    JsonWriter about;
    WriteName(about.BeginObject(), cell_.context).EndObject();
    return Ask({.call = "start " + key_,
                .input = DriverProgram(contexts_.workspaces_.context().options, about.TakeJson())},
               &Running::OnStarted);
  }

  Result<> OnForgotten(ClientOutcome& outcome) {
    TRY(outcome.Check("reset the context"));
    return Start();
  }

  Result<> OnStarted(ClientOutcome& outcome) {
    TRY(outcome.Check(fmt::format("start a {} context", cell_.context.language)));
    return Send();
  }

  Result<> OnAnswered(ClientOutcome& outcome) {
    if (outcome.found_no_driver()) return Start();
    if (outcome.found_it_busy()) {
      return Fail(
          "the context is still busy with earlier code, so this did not run; try again, or "
          "reset it",
          ErrorKind::kConflict);
    }
    // Otherwise the command itself could not start, or was cut off.
    const Json code = outcome.record["exit_code"];
    if (code.text() != "1" && outcome.record["error"]["kind"].String() != "memory")
      TRY(outcome.Check("reach the context"));
    std::exchange(done_,
                  nullptr)(ReadCellReport(std::move(outcome.output), outcome.record, timeout_));
    return {};
  }

  Contexts contexts_;
  Cell cell_;
  std::string key_;
  Seconds timeout_;
  Done<CellReport> done_;
  int starts_ = 0;
  std::unique_ptr<Operation> command_;
};

Contexts::Contexts(WorkspaceService& workspaces, Project project, const WorkspaceRecord& workspace)
    : workspaces_(workspaces),
      project_(std::move(project)),
      id_(workspace.id),
      is_of_one_chat_(!workspace.identity.chat.empty()) {}

Result<ContextName> Contexts::Checked(ContextName context) const {
  std::string& language = context.language = AsciiLower(context.language);
  if (language.empty() || language == "py" || language == "python3") language = "python";
  if (language == "js" || language == "node") language = "javascript";
  if (language != "python" && language != "javascript") {
    return Invalid(
        fmt::format("language is {}; it must be python or javascript", Quoted(ToUtf8(language))));
  }
  if (context.name.empty()) context.name = "default";
  if (!IsPlainName(context.name, "-_.", kLongestName))
    return Invalid(fmt::format("name must be 1 to {} letters, digits and -_.", kLongestName));
  if (!context.chat.empty()) TRY(CheckOwnerName(context.chat, "chat"));
  if (is_of_one_chat_) context.chat.clear();
  return context;
}

WorkspaceService::Started Contexts::Run(Cell cell, Done<CellReport> done) const {
  cell.context = TRY(Checked(std::move(cell.context)));
  if (cell.code.size() > kLargestCell.bytes()) {
    return Fail(
        fmt::format("the code has more than {} MiB; put its data in a file", kLargestCell.count),
        ErrorKind::kTooLarge);
  }
  const Seconds timeout(
      cell.timeout_seconds.value_or(workspaces_.context().options.timeout.count()));
  if (timeout < Milliseconds(1) || timeout > kLongestCommand) {
    return Invalid(
        fmt::format("timeout_seconds must be a number from 0.001 to {}", kLongestCommand.count()));
  }
  auto running = std::make_unique<Running>(*this, std::move(cell), timeout, std::move(done));
  TRY(running->Begin());
  return running;
}

WorkspaceService::Started Contexts::List(Done<Json> done) const {
  return RunClient(workspaces_, project_, id_, {.call = "list"},
                   [done = std::move(done)](const Result<ClientOutcome>& outcome) mutable {
                     done([&]() -> Result<Json> {
                       TRY(TRY(outcome).Check("list the contexts"));
                       return ReadList(outcome->output);
                     }());
                   });
}

WorkspaceService::Started Contexts::Forget(ContextName name, Done<> done) const {
  const std::string key = KeyOf(TRY(Checked(std::move(name))));
  return RunClient(
      workspaces_, project_, id_, {.call = "forget " + key},
      [done = std::move(done)](const Result<ClientOutcome>& outcome) mutable {
        done(outcome ? outcome->Check("end the context") : std::unexpected(outcome.error()));
      });
}

}  // namespace sandlot
