// The processes that /proc shows.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string_view>
#include <vector>

namespace sandlot::agent {

// `status` is the fields of its file `stat` that follow the name: state, parent and so on.
void ForEachProcess(
    const std::function<void(pid_t, const std::vector<std::string_view>& status)>& visit);

// These two spare the ancestor itself.
void SignalDescendants(pid_t ancestor, int signal);

// Stops them all first, so that a fork bomb cannot refill the places that its victims leave.
void KillDescendants(pid_t ancestor);

}  // namespace sandlot::agent
