// Runs that are not going on here: they are in the history, or with the replica that their id
// names.
#pragma once

#include "run/run_service.h"

namespace sandlot {

enum class RunErrand : std::uint8_t { kGet, kCancel, kFollow };

// `on_text` is for kFollow. Never calls back before it returns.
std::unique_ptr<Operation> AskAfterRun(RunService& runs, RunErrand errand,
                                       const std::string& project, const std::string& id,
                                       Console::OnText on_text, RunService::Found found);

// Gives the other replicas' unfinished runs, once their finished ones are in the history. One that
// is slow to answer is left out. Never calls back before it returns.
std::unique_ptr<Operation> AskForLiveRuns(
    RunService& runs, const RunFilter& filter,
    std::move_only_function<void(std::vector<RunRecord>)> done);

// The other end of those two.
void ServeRunsToReplicas(RunService& runs);

}  // namespace sandlot
