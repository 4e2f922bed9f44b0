#include <fmt/core.h>

#include <cstdio>
#include <filesystem>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "jail/identity.h"

namespace sandlot {
namespace {

Result<Language> LanguageOf(const RunOptions& options) {
  const std::string name =
      AsciiLower(options.language.empty() ? std::filesystem::path(options.file).extension().string()
                                          : options.language);
  if (name == "python" || name == ".py") return Language::kPython;
  if (name == "javascript" || name == ".js" || name == ".mjs" || name == ".cjs") {
    return Language::kJavaScript;
  }
  return Fail("name the file .py or .js, or give --language python or --language javascript");
}

Result<Json> ParseInputs(const std::vector<std::string>& inputs, std::size_t max_depth) {
  JsonWriter object;
  object.BeginObject();
  for (const std::string& input : inputs) {
    const std::size_t equals = input.find('=');
    if (equals == std::string::npos || equals == 0 || !IsUtf8(input)) {
      return Fail(fmt::format("--input takes NAME=VALUE in UTF-8, not \"{}\"", input));
    }
    const std::string name = input.substr(0, equals);
    const std::string text = input.substr(equals + 1);
    const Result<Json> value = Json::Parse(text, max_depth);
    if (!value && value.error().kind == ErrorKind::kTooLarge) {
      return Fail(
          fmt::format("{} is nested more than {} deep (limits.nesting_depth)", name, max_depth));
    }
    object.Member(name, value.value_or(Json::FromString(text)));
  }
  return Json::FromTrustedText(object.EndObject().Take());
}

Result<RunRequest> MakeRequest(const RunOptions& options, const RunLimits& limits) {
  RunRequest request;
  request.code = TRY(ReadFile(options.file));
  if (!IsUtf8(request.code)) return Fail(options.file + " is not UTF-8 text; save it as UTF-8");
  request.language = TRY(LanguageOf(options));
  request.inputs = TRY(ParseInputs(options.inputs, limits.nesting_depth));
  if (options.timeout_seconds) request.timeout = Seconds(*options.timeout_seconds);
  return request;
}

void PrintLines(std::string_view text) {
  if (!text.empty()) fmt::print(stderr, "{}{}", text, text.ends_with('\n') ? "" : "\n");
}

}  // namespace

Result<int> RunCommand(const Settings& settings, const RunOptions& options) {
  RunRequest request = TRY(MakeRequest(options, settings.limits));
  // For one run, a fork server would only add its own start-up.
  Settings for_one_run = settings;
  for_one_run.native = {.fork = false, .spares = 0};
  const std::unique_ptr<Engine> engine = TRY(Engine::Start(for_one_run));
  TRY(DropDaemonPrivileges(settings.first_host_id));
  SetLogLevel(LogLevel::kError);
  engine->loop().OnTerminationSignal([&engine] { engine->loop().Stop(); });

  const RunReport report = TRY(engine->runs().RunAndWait(std::move(request)));
  PrintLines(report.stdout_text);
  PrintLines(report.stderr_text);
  if (report.outcome) {
    fmt::print("{}\n", report.outcome->text());
    return 0;
  }
  const RunFailure& failure = report.outcome.error();
  PrintLines(failure.traceback);
  PrintLines(fmt::format("{}{}: {}: {}", options.file,
                         failure.line ? fmt::format(":{}", *failure.line) : "",
                         NameOf(failure.kind), failure.message));
  return 1;
}

}  // namespace sandlot
