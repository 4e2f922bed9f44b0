// Reads the command line as cli/command_tree.h describes it. The only file that sees CLI11.

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command_tree.h"
#include "cli/completion.h"
#include "cli/help.h"

namespace sandlot {
namespace {

using Words = std::vector<std::string>;

CLI::Validator OneOf(const std::vector<std::string_view>& choices) {
  const auto check = [&choices](std::string& value) {
    value = AsciiLower(value);
    if (std::ranges::count(choices, value) > 0) return std::string();
    return fmt::format("{} is not one of {}", Quoted(ToUtf8(value)), fmt::join(choices, ", "));
  };
  return {check, ""};
}

// CLI11 would take "nan".
CLI::Validator PlainNumber(std::string_view digits) {
  const auto check = [digits](const std::string& value) {
    if (ParseNumber<double>(value) && value.find_first_not_of(digits) == value.npos)
      return std::string();
    return fmt::format("{} is not a {}number", Quoted(ToUtf8(value)),
                       digits.contains('.') ? "" : "whole ");
  };
  return {check, ""};
}

void Declare(CLI::App& app, const Parameter& parameter) {
  const std::string name(parameter.name);
  CLI::Option* option = std::visit(
      [&]<class Value>(Value* target) {
        if constexpr (std::is_same_v<Value, bool>) {
          return app.add_flag(name, *target);
        } else {
          return app.add_option(name, *target);
        }
      },
      parameter.target);
  option->required(!parameter.is_option() && !parameter.may_be_omitted);
  if (parameter.is_option())
    option->allow_extra_args(false)->type_name(std::string(parameter.value));
  if (std::holds_alternative<std::optional<double>*>(parameter.target))
    option->check(PlainNumber("0123456789.eE+-"));
  if (std::holds_alternative<std::optional<std::uint64_t>*>(parameter.target))
    option->check(PlainNumber("0123456789"));
  if (!parameter.choices.empty() && !parameter.has_synonyms)
    option->transform(OneOf(parameter.choices));
  if (!parameter.variable.empty()) option->envname(std::string(parameter.variable));
}

void Declare(CLI::App& app, const Command& command) {
  app.require_subcommand(0, 1)->fallthrough()->allow_extras();
  for (const Parameter& parameter : command.parameters) Declare(app, parameter);
  for (const Command& member : command.commands) {
    CLI::App& inner = *app.add_subcommand(std::string(member.name));
    if (!member.alias.empty()) inner.alias(std::string(member.alias));
    Declare(inner, member);
  }
}

class CommandLine {
 public:
  explicit CommandLine(Words words) {
    app_.set_help_flag();
    Declare(app_, root_);
    // CLI11 would take some of a program's arguments for lists or options.
    const auto dashes = std::ranges::find(words, "--");
    if (dashes != words.end() &&
        std::find(std::find(words.begin(), dashes, "workspace"), dashes, "exec") != dashes) {
      given_.workspace.program.assign(dashes + 1, words.end());
      words.erase(dashes, words.end());
    }
    try {
      app_.parse(Words(words.rbegin(), words.rend()));
    } catch (const CLI::ParseError& error) {
      mistake_ = error.what();
    }
    for (const CLI::App* app = &app_; !app->get_subcommands().empty();) {
      app = app->get_subcommands().front();
      path_.push_back(path_.back()->Find(app->get_name()));
    }
  }

  // Flags are counted, since a mistake elsewhere keeps them from being stored.
  Output output() const { return Output(app_.count("--json") > 0); }

  Result<int> Dispatch() const {
    const Command& command = *path_.back();
    if (app_.count("--version") > 0) {
      return output().Finish(Json::FromTrustedText(R"({"version":")" SANDLOT_VERSION R"("})"),
                             "sandlot " SANDLOT_VERSION "\n");
    }
    if (app_.count("--help") > 0) return Output(false).Finish({}, HelpFor(path_));
    TRY(CheckUsage());
    if (command.describe) return output().Finish({}, TRY(command.describe(root_)));
    if (command.run) return command.run(TRY(ReadSettings()), output());
    TRY(WriteAll(STDERR_FILENO, HelpFor(path_), "the help"));
    return kTrouble;
  }

 private:
  Result<> CheckUsage() const {
    const Command& command = *path_.back();
    const Words extra = app_.remaining(true);
    const auto stray = std::ranges::find_if(extra, [](const auto& word) { return word != "--"; });
    std::string mistake = mistake_;
    if (stray != extra.end()) {
      const bool is_option = stray->starts_with('-');
      if (!is_option && !command.commands.empty()) {
        Words words;
        for (std::size_t i = 1; i < path_.size(); ++i) words.emplace_back(path_[i]->name);
        words.push_back(*stray);
        TRY(FindCommand(root_, words));
      }
      mistake = fmt::format(
          fmt::runtime(is_option ? "there is no option {}" : "{} is one argument too many"),
          Quoted(ToUtf8(*stray)));
      if (command.name == "exec") mistake += "; put a script in quotes, or -- before a program";
    }
    if (mistake.empty() && output().is_json() && command.json.empty())
      mistake = fmt::format("`{}` has no result for --json", FullName(path_));
    if (mistake.empty()) return {};
    return Invalid(fmt::format("{}\nUsage: {}\n`{} --help` says more.", mistake, Synopsis(path_),
                               FullName(path_)));
  }

  Result<Settings> ReadSettings() const {
    Words environment;
    for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
    const std::string file = given_.config.empty() ? FindSettingsFile() : given_.config;
    Settings settings = TRY(LoadSettings(file, environment, given_.platform));
    if (!given_.listen.empty()) settings.listen = given_.listen;
    if (!given_.backend.empty()) UseBackend(settings, given_.backend);
    if (!given_.backend_url.empty()) settings.backend_url = given_.backend_url;
    if (!given_.data_dir.empty()) settings.storage.directory = given_.data_dir;
    SetLogLevel(ParseLogLevel(settings.log_level).value_or(LogLevel::kInfo));
    return settings;
  }

  Arguments given_;
  const Command root_ = CommandTree(given_);
  CLI::App app_{"", "sandlot"};
  CommandPath path_{&root_};
  std::string mistake_;
};

// Otherwise a socket could get one of their numbers, and our logs with it.
void OpenMissingStandardStreams() {
  while (UniqueFd null{::open("/dev/null", O_RDWR)}) {
    if (null.get() > STDERR_FILENO) return;
    null.Release();
  }
}

int Main(const Words& words) {
  OpenMissingStandardStreams();
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  if (!words.empty() && words.front() == kCompletionRequest) {
    Arguments unused;
    const std::string lines = Completions(CommandTree(unused), {words.begin() + 1, words.end()});
    return Output(false).Finish({}, lines).value_or(kTrouble);
  }
  CommandLine line(words);
  const Result<int> status = line.Dispatch();
  FlushLog();
  if (!status) line.output().Report(status.error());
  return status.value_or(kTrouble);
}

}  // namespace
}  // namespace sandlot

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory throws, and should abort.
int main(int argc, char** argv) { return sandlot::Main({argv + std::min(argc, 1), argv + argc}); }
