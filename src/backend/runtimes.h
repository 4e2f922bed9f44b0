// The kinds of fork server. They differ only in what they have loaded beforehand, so any one of
// the right language can run any job.
#pragma once

#include <span>
#include <string_view>

#include "backend/run_backend.h"
#include "jail/spec.h"

namespace sandlot {

struct Runtime {
  enum class Role : std::uint8_t {
    kPlain,   // One for each language. Stands in for the others while they start.
    kCold,    // One for each language. Starts an interpreter in each sandbox.
    kLoaded,  // Has libraries loaded, and is started by the first job that would gain from it.
  };

  std::string_view name;
  Language language;
  Role role;
  std::string_view telltale_words;  // Separated by spaces.
};

std::span<const Runtime> Runtimes();

// These return an index into Runtimes(); the first, its size if there is none of that name.
std::size_t FindRuntime(std::string_view name);
std::size_t FindRuntime(Language language, Runtime::Role role);
std::size_t GuessRuntime(Language language, std::string_view code);

Program ProgramFor(const Runtime& runtime, const RunLimits& limits);

}  // namespace sandlot
