// What makes sandboxes for runs. A back end carries bytes in and out and enforces limits; it knows
// nothing of contracts, queues or protocols.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>

#include "base/event_loop.h"
#include "base/result.h"
#include "base/units.h"

namespace sandlot {

enum class Language : std::uint8_t { kPython, kJavaScript };

// The defaults are those of the settings of the same names; see docs/configuration.md.
struct RunLimits {
  Seconds timeout{30};
  Seconds max_timeout{120};
  Seconds cpu_time{120};
  double cpu_cores = 1;
  MiB memory{256};
  MiB disk{128};
  MiB request{32};
  MiB result{32};
  std::uint64_t processes = 128;
  std::uint64_t code_characters = 50'000;
  std::uint64_t console_characters = 30'000;
  std::uint64_t nesting_depth = 128;
};

struct Job {
  Language language = Language::kPython;
  std::string code;     // A hint at which libraries will be needed.
  std::string payload;  // For the guest's runner.
  Seconds timeout{};
};

struct Exited {
  int code = 0;
};

struct Signaled {
  int signal = 0;
};

enum class Exceeded : std::uint8_t { kWallTime, kCpuTime, kMemory, kTotalMemory, kResultSize };

using Ending = std::variant<Exited, Signaled, Exceeded>;

struct Usage {
  Milliseconds wall{};
  Milliseconds cpu{};
  std::uint64_t peak_memory_bytes = 0;
};

// The three strings are the guest's bytes, unchecked.
struct Execution {
  Ending ending;
  bool was_refused_a_process = false;
  std::string result;
  std::string stdout_head;  // More than `console_characters`, if that much was written.
  std::string stderr_head;
  Usage usage;
};

class RunBackend {
 public:
  using Done = std::move_only_function<void(Result<Execution>)>;

  RunBackend() = default;
  RunBackend(const RunBackend&) = delete;
  RunBackend& operator=(const RunBackend&) = delete;
  virtual ~RunBackend();

  // Runs the job in a sandbox that nothing else has used, or will. `done` is never called before
  // this returns. Destroying the operation kills every process of the run.
  virtual std::unique_ptr<Operation> Start(Job job, Done done) = 0;
};

}  // namespace sandlot
