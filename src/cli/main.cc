#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "base/log.h"
#include "cli/commands.h"

namespace sandlot {
namespace {

constexpr int kTrouble = 2;  // 1 means that the user's code failed, or that doctor found a gap.

struct CommandLine {
  CommandLine() {
    app.set_version_flag("--version", "sandlot " SANDLOT_VERSION);
    app.require_subcommand(1);
    app.add_option("--config", config, "A TOML file of settings")->envname("SANDLOT_CONFIG");
    serve->add_option("--listen", listen, "Where to listen")->type_name("HOST:PORT");
    serve->add_option("--data-dir", data_dir, "Where to keep data")->type_name("DIR");
    serve->add_flag("--greet", greet, "Print the address, the key and a first request");
    run->add_option("FILE", run_options.file, "Python with run(inputs), or JavaScript with main")
        ->required();
    run->add_option("--input", run_options.inputs, "An input; VALUE is JSON, or else a string")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
    run->add_option("--language", run_options.language, "python or javascript");
    run->add_option("--timeout", run_options.timeout_seconds, "Seconds of wall time");
    image->require_subcommand(1)->add_subcommand("build", "Build it if missing; print its path");
  }

  std::string config;
  std::string listen;
  std::string data_dir;
  bool greet = false;
  RunOptions run_options;

  CLI::App app{"Runs untrusted Python and JavaScript in single-use kernel sandboxes.", "sandlot"};
  CLI::App* serve = app.fallthrough()->add_subcommand("serve", "Serve the HTTP API");
  CLI::App* run = app.add_subcommand("run", "Run one file, and print its outputs as JSON");
  CLI::App* doctor = app.add_subcommand("doctor", "Check each isolation layer on this host");
  CLI::App* image = app.add_subcommand("image", "The guests' root file system");
};

Result<int> Dispatch(const CommandLine& line) {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  Settings settings = TRY(LoadSettings(line.config, environment));
  if (!line.listen.empty()) settings.listen = line.listen;
  if (!line.data_dir.empty()) settings.data_dir = line.data_dir;
  SetLogLevel(ParseLogLevel(settings.log_level).value_or(LogLevel::kInfo));

  if (*line.serve) return ServeCommand(settings, line.greet);
  if (*line.run) return RunCommand(settings, line.run_options);
  if (*line.doctor) return DoctorCommand(settings);
  const std::string image = TRY(EnsureImage(settings.image));
  std::cout << image << '\n';
  return 0;
}

// Otherwise a socket could get one of their numbers, and our logs with it.
void OpenMissingStandardStreams() {
  while (UniqueFd null{::open("/dev/null", O_RDWR)}) {
    if (null.get() > STDERR_FILENO) return;
    null.Release();
  }
}

int Main(int argc, char** argv) {
  OpenMissingStandardStreams();
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  CommandLine line;
  try {
    line.app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return line.app.exit(error) == 0 ? 0 : kTrouble;
  }
  const Result<int> status = Dispatch(line);
  FlushLog();
  if (!status) std::cerr << "sandlot: " << status.error().message << '\n';
  return status.value_or(kTrouble);
}

}  // namespace
}  // namespace sandlot

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory throws, and should abort.
int main(int argc, char** argv) { return sandlot::Main(argc, argv); }
