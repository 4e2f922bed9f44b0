// One confined interpreter that has never seen a job. Destroying it kills all its processes.
#pragma once

#include "backend/native/slots.h"

namespace sandlot {

struct Sandbox {
  Slots::Lease slot;
  CgroupMeter::Reading baseline;
  // Our ends of its pipes; see channel/job.h.
  UniqueFd job;
  UniqueFd result;
  UniqueFd stdout_pipe;
  UniqueFd stderr_pipe;
  UniqueFd way_out;  // See SpawnReply.
};

}  // namespace sandlot
