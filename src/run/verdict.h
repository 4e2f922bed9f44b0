// Decides what became of a run from what its sandbox left behind. Nothing in that is trusted.
#pragma once

#include "run/run.h"
#include "run/work_files.h"

namespace sandlot {

struct Trial {
  const RunRequest& request;
  const RunLimits& limits;
  const Masker& masker;
  WorkFiles& files;
};

// Fills in the outcome and the files of a report that has its console and network usage.
void Judge(const Trial& trial, Execution execution, RunReport& report);

}  // namespace sandlot
