// One prepared run in one sandbox, with its console, its files and its way to the network.
#pragma once

#include <memory>
#include <optional>
#include <set>

#include "run/console.h"
#include "run/prepare.h"
#include "run/work_files.h"

namespace sandlot {

// The modules that code may load; all, if the list is empty.
struct ModulePolicy {
  const std::vector<std::string>& For(Language language) const {
    return language == Language::kPython ? python : javascript;
  }

  std::vector<std::string> python;
  std::vector<std::string> javascript;
};

// What all runs share.
struct RunContext {
  const RunLimits& LimitsOf(const RunRequest& request) const {
    return request.limits ? *request.limits : limits;
  }
  RunBackend& BackendOf(const RunRequest& request) const {
    return request.IsOnOwnCloud() ? *own_clouds : backend;
  }

  RunBackend& backend;
  RunBackend* own_clouds = nullptr;
  RunLimits limits;
  ModulePolicy modules;
  std::set<Language> missing_languages;  // An operator's own image may have only one.
  const FileStore* files = nullptr;
  Dialer* dialer = nullptr;  // Null where the operator allows no network.
};

class Invocation final : public Operation, JobListener {
 public:
  // Gets a report with no id, and the files that it refers to, which have yet to be stored.
  using Done = std::move_only_function<void(Result<RunReport>, std::vector<NewFile>)>;

  // The first three must outlive this. `done` is never called before this returns.
  Invocation(const RunContext& context, const RunRequest& request, const PreparedRun& prepared,
             Console::OnText on_text, Done done);

  const Console& console() const { return console_; }

  // For a run that is about to be stopped from outside.
  RunReport ReportSoFar(RunFailure failure);

 private:
  void OnConsole(ConsoleStream stream, std::string_view bytes) override {
    console_.Write(stream, bytes);
  }
  Result<> OnEntry(const WorkEntry& entry) override { return files_.Add(entry); }
  Result<> OnFileBytes(std::string_view bytes) override { return files_.Write(bytes); }
  Result<> OnProxySocket(UniqueFd socket) override { return proxy_->Listen(std::move(socket)); }
  void OnProxyConnection(UniqueFd connection) override { proxy_->Adopt(std::move(connection)); }

  Job MakeJob();
  void Finish(Result<Execution> execution);
  void AddTraces(RunReport& report);

  const RunContext& context_;
  const RunRequest& request_;
  const PreparedRun& prepared_;
  Console console_;
  WorkFiles files_;
  std::unique_ptr<EgressProxy> proxy_;
  Done done_;
  std::unique_ptr<RunningJob> job_;
};

}  // namespace sandlot
