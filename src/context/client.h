// Runs the functions of guest/client.sh in a workspace, each as an ordinary command.
#pragma once

#include "workspace/workspace_service.h"

namespace sandlot {

struct ClientCommand {
  std::string call;  // A function's name and its arguments, which need no quotes.
  std::string chat;
  std::string input;
  Seconds timeout{60};
};

struct ClientOutcome {
  // `run` gives these two only before any of the cell has been sent.
  bool found_no_driver() const { return record["exit_code"].text() == "3"; }
  bool found_it_busy() const { return record["exit_code"].text() == "4"; }

  // Fails unless it exited with 0.
  Result<> Check(std::string_view step) const;

  Json record;
  std::string output;
};

WorkspaceService::Started RunClient(WorkspaceService& workspaces, const Project& project,
                                    const std::string& id, const ClientCommand& command,
                                    Done<ClientOutcome> done);

// The input of `start`. `about` is an object, which `list` will give with more members.
std::string DriverProgram(const WorkspaceOptions& options, const Json& about);

}  // namespace sandlot
