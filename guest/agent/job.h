// Turns the request for a command into a program to start.
#pragma once

#include "agent/supervisor.h"

namespace sandlot::agent {

// Empty if the request names none.
std::string DirectoryOf(const Agent& agent, const Json& request);

Job PlanJob(const Agent& agent, const Json& request);

// Where a named shell keeps its directory, variables and functions between commands.
std::string ShellStatePath(const std::string& name);

}  // namespace sandlot::agent
