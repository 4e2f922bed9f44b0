// Steps of confinement that several kinds of jail take.
#pragma once

#include <linux/capability.h>
#include <sched.h>

#include <cstdint>

#include "base/result.h"
#include "channel/spawn.h"

namespace sandlot {

inline constexpr int kJailNamespaces =
    CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC;

// For a guest that is root: what dpkg needs to lay down other users' files, and low ports.
inline constexpr std::uint32_t kRootCapabilities =
    CAP_TO_MASK(CAP_CHOWN) | CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER) |
    CAP_TO_MASK(CAP_FSETID) | CAP_TO_MASK(CAP_KILL) | CAP_TO_MASK(CAP_SETGID) |
    CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_NET_BIND_SERVICE);

// `kept` is a mask of capabilities.
Result<> LimitCapabilities(std::uint32_t kept);
Result<> LimitResources(std::uint64_t open_files = kRunOpenFiles);
Result<> NameHost();
Result<> RaiseLoopback();

}  // namespace sandlot
