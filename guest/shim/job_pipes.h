// The worker's ends of the job and result pipes; see channel/job.h.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sandlot::shim {

// Puts the input files in place, and returns the job's JSON.
std::string ReadJob();

// What the job may use, once it has been read.
std::uint64_t JobMemoryBytes();

// Whether anything is in the working directory.
bool HasWorkFiles();

// Writes the runner's JSON and, if that has outputs, the working directory. Ends the process.
[[noreturn]] void Finish(std::string_view result);

}  // namespace sandlot::shim
