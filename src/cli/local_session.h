// What `sandlot run` and `sandlot flow` share: the daemon's services on a temporary data directory,
// with local files going in and out.
#pragma once

#include <memory>
#include <string>

#include "base/process.h"
#include "cli/commands.h"
#include "cli/services.h"

namespace sandlot {

class LocalSession {
 public:
  // Forks, so the caller must have one thread.
  static Result<std::unique_ptr<LocalSession>> Start(const Settings& settings, std::string out_dir);

  LocalSession() = default;
  LocalSession(const LocalSession&) = delete;
  LocalSession& operator=(const LocalSession&) = delete;
  ~LocalSession() { std::ignore = Finish(); }

  // These two come before DropPrivileges. An input is NAME=VALUE or NAME=@FILE; a secret is taken
  // from our own environment.
  struct Input {
    std::string name;
    Json value;
    bool is_file = false;
  };
  Result<Input> ReadInput(const std::string& argument);
  Result<> AddSecrets(const std::vector<std::string>& names);

  Result<> DropPrivileges();

  // Notes the run's files, to be saved in `folder` of the out directory. Gives the report as the
  // API does, but with those files' local paths.
  Json Collect(const RunReport& report, std::string_view subject, const std::string& folder);

  // Saves the files, and removes the data directory.
  Result<> Finish();

  EventLoop& loop() { return engine_->loop(); }
  RunService& runs() { return services_->runs(); }

 private:
  std::string out_dir_;
  std::uint32_t first_host_id_ = 0;
  // Keeps the privileges to write to the out directory, and cleans up however we end.
  std::optional<Child> saver_;
  UniqueFd to_saver_;
  JsonWriter to_save_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Services> services_;
};

// The console and any failure, on stderr.
void PrintTraces(const RunReport& report, std::string_view subject);

}  // namespace sandlot
