#include <fmt/core.h>

#include "api/mcp/excerpt.h"
#include "api/mcp/tool.h"
#include "base/text.h"
#include "context/contexts.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

constexpr std::size_t kLongestVerdict = 150;  // Characters, so that it fits beside an excerpt.

struct OutputLog {
  std::string file;  // Empty if there is none.
  bool is_whole = false;
};

// A stream that was cut says on its first line how much of it was saved.
OutputLog LogOf(std::string_view file, std::string_view stream) {
  return {.file = Abbreviate(ToUtf8(file), kLongestVerdict),
          .is_whole = stream.substr(0, stream.find('\n')).contains("all the output")};
}

OutputLog LogOfCommand(const Json& record) {
  return LogOf(record["stdout_file"].String(), record["stdout"].String());
}

struct Transcript {
  ToolOutput output;    // Its text may be too long.
  OutputLog log;        // Of that text.
  std::string verdict;  // One line, to end with.
};

Result<> AnswerWithEnd(ToolCall& call, Transcript transcript) {
  std::string text(LastLines(transcript.output.text));
  const auto& [file, is_whole] = transcript.log;
  const std::string rest =
      file.empty() ? "The rest could not be saved; is the disk full?"
                   : fmt::format("{} is in {} (use read_file, or grep it with shell).",
                                 is_whole ? "The full output" : "As much as could be saved", file);
  AppendPart(text,
             fmt::format("[Output truncated to its last {} lines. {}]", CountLines(text), rest));
  AppendPart(text, transcript.verdict);
  transcript.output.text = std::move(text);
  return call.Answer(std::move(transcript.output));
}

// The agent keeps a log of a command that prints more than it may hold, and removes it in time.
Result<> SaveAndAnswer(ToolCall& call, Transcript transcript) {
  WorkspaceOptions options = call.workspaces().context().options;
  options.output_kib = 1;
  const Json copy =
      TRY(MakeCall(options, "exec", Json(), {{"command", "cat"}, {"stdin", "follows"}}));
  std::unique_ptr<Stream> stream =
      TRY(call.workspaces().Call(call.caller().project, call.workspace().id, copy));
  stream->Send(Part::kData, transcript.output.text);
  stream->Send(Part::kEnd);
  call.Await(AwaitResult(std::move(stream), [&call, transcript = std::move(transcript)](
                                                const Result<Json>& record) mutable {
    if (record) transcript.log = LogOfCommand(*record);
    std::ignore = AnswerWithEnd(call, std::move(transcript));
  }));
  return {};
}

Result<> AnswerWithTranscript(ToolCall& call, Transcript transcript) {
  transcript.verdict = Abbreviate(transcript.verdict, kLongestVerdict);
  std::string whole = transcript.output.text;
  AppendPart(whole, transcript.verdict);
  if (!FitsWhole(whole)) {
    return transcript.log.file.empty() ? SaveAndAnswer(call, std::move(transcript))
                                       : AnswerWithEnd(call, std::move(transcript));
  }
  transcript.output.text =
      whole.empty() && transcript.output.images.empty() ? "(no output)" : whole;
  return call.Answer(std::move(transcript.output));
}

Result<std::optional<double>> TimeoutOf(const ToolCall& call) {
  if (call["timeout"].is(Json::Kind::kNull)) return std::optional<double>();
  const double seconds = ParseNumber<double>(call["timeout"].text()).value_or(0);
  if (seconds >= 0.001 && seconds <= kLongestCommand.count()) return std::optional(seconds);
  return Invalid(
      fmt::format("timeout is in seconds, above 0 and at most {}", kLongestCommand.count()));
}

Transcript TranscriptOfCommand(const Json& record) {
  Transcript transcript{.output{.text = ToUtf8(record["stdout"].String())},
                        .log = LogOfCommand(record)};
  AppendPart(transcript.output.text, ToUtf8(record["stderr"].String()));
  const int code = ParseNumber<int>(record["exit_code"].text()).value_or(-1);
  transcript.output.is_error = code != 0;
  if (code != 0) transcript.verdict = fmt::format("Command exited with code {}", code);
  if (const Json error = record["error"]; error["kind"].String() == "timeout") {
    transcript.verdict += ": it timed out. Raise timeout, or run it in the background.";
  } else if (error.is(Json::Kind::kObject)) {
    transcript.verdict += ": " + ToUtf8(error["message"].String());
  }
  return transcript;
}

Result<> RunShell(ToolCall& call) {
  JsonWriter json;
  // One stream keeps the order, and on the same line it shifts no line's number.
  json.BeginObject().Member("command", "exec 2>&1; " + call["command"].String());
  if (const auto seconds = TRY(TimeoutOf(call))) json.Member("timeout_seconds", *seconds);
  return call.Ask("exec", json, [&call](const Json& record) {
    return AnswerWithTranscript(call, TranscriptOfCommand(record));
  });
}

std::string VerdictOn(const CellReport& report) {
  if (!report.restarted.empty())
    return fmt::format("[Earlier variables were lost before this call: {}.]", report.restarted);
  const bool misses_name = report.error && (report.error->message.starts_with("NameError") ||
                                            report.error->message.starts_with("ReferenceError"));
  return misses_name && report.number == 1 ? "[This context is new, and had no variables yet.]"
                                           : "";
}

Transcript TranscriptOfCell(CellReport report) {
  Transcript transcript{.output{.is_error = report.error.has_value()},
                        .verdict = VerdictOn(report)};
  std::string rest = report.err.text.empty() ? "" : "[stderr]\n" + report.err.text;
  for (CellResult& result : report.results) {
    if (result.type == CellResult::Type::kImage) {
      transcript.output.images.push_back({"image/png", std::move(result.text)});
    } else {
      AppendPart(rest, result.text);
    }
  }
  if (const std::optional<CellError>& error = report.error) {
    AppendPart(rest, error->traceback);
    if (!error->traceback.contains(error->message))
      AppendPart(rest, fmt::format("Error ({}): {}", error->kind, error->message));
  }
  // If all else will be shown, only stdout is missing.
  if (rest.size() < kExcerptBytes / 2 && CountLines(rest) < kExcerptLines / 2)
    transcript.log = LogOf(report.out.file, report.out.text);
  AppendPart(transcript.output.text = std::move(report.out.text), rest);
  return transcript;
}

Result<> RunCode(ToolCall& call) {
  Cell cell{.context{.language = call["language"].String(), .chat = call.caller().chat},
            .code = call["code"].String(),
            .resets = call["reset"].text() == "true"};
  cell.timeout_seconds = TRY(TimeoutOf(call));
  const Contexts contexts(call.workspaces(), call.caller().project, call.workspace());
  call.Await(TRY(contexts.Run(std::move(cell), call.Then<CellReport>([&call](CellReport report) {
    return AnswerWithTranscript(call, TranscriptOfCell(std::move(report)));
  }))));
  return {};
}

}  // namespace

std::vector<Tool> CodeTools(const WorkspaceOptions& options) {
  const ToolParameter timeout{
      .name = "timeout",
      .type = "number",
      .description =
          fmt::format("Seconds before it is stopped; {:g} by default.", options.timeout.count()),
      .aliases = "timeout_seconds"};
  return {
      {.name = "run_code",
       .title = "Run code",
       .description =
           "Run Python or JavaScript (Node) like a notebook cell, in the working directory. "
           "Variables, functions and imports stay for later calls in the same language, and "
           "top-level await works. Returns what is printed and the value of the last expression. "
           "matplotlib figures that are shown or left open come back as images. Install missing "
           "packages with shell (pip install, npm install); ! and % lines do not work. Long output "
           "is cut to its last 2,000 lines or 50 KiB, and the rest is saved to a file.",
       .effect = Tool::Effect::kRunsCode,
       .parameters = {{"code", "string", "The code to run.", true},
                      {.name = "language",
                       .type = "string",
                       .description = "python by default.",
                       .choices = {"python", "javascript"}},
                      timeout,
                      {"reset", "boolean", "Forget this language's variables first."}},
       .run = RunCode},
      {.name = "shell",
       .title = "Run a shell command",
       .description =
           "Run a bash command on your Linux computer. Returns stdout and stderr together, and the "
           "exit code unless it is 0. Each call starts afresh in the working directory, with no "
           "input: files and installed packages last, but cd and variables do not. Start a server "
           "or a long job with `COMMAND >job.log 2>&1 &`. Long output is cut to its last 2,000 "
           "lines or 50 KiB, and the rest is saved to a file.",
       .effect = Tool::Effect::kRunsCode,
       .parameters = {{"command", "string", "The bash command or script.", true, "cmd"}, timeout},
       .run = RunShell},
  };
}

}  // namespace sandlot
