// What makes sandboxes for runs. A back end carries bytes in and out and enforces limits; it knows
// nothing of contracts, queues or protocols.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/event_loop.h"
#include "base/result.h"
#include "base/units.h"
#include "channel/job.h"

namespace sandlot {

enum class Language : std::uint8_t { kPython, kJavaScript };

// The defaults are those of the settings of the same names; see docs/configuration.md.
struct RunLimits {
  Seconds timeout{30};
  Seconds max_timeout{120};
  Seconds cpu_time{120};
  double cpu_cores = 1;
  MiB memory{256};
  MiB disk{208};  // Room for the largest file to come in and go out, within the memory.
  MiB file{100};
  std::uint64_t files = 1000;
  MiB request{32};
  MiB result{32};
  std::uint64_t processes = 128;
  std::uint64_t code_characters = 50'000;
  std::uint64_t console_characters = 30'000;
  std::uint64_t nesting_depth = 128;
  std::string_view section = "limits";  // Of the settings for time, memory and the result.
};

enum class ConsoleStream : std::uint8_t { kStdout, kStderr };

// Something in the working directory when the code had returned.
struct WorkEntry {
  std::string path;
  FrameKind kind = FrameKind::kFile;
  std::uint64_t size = 0;
};

// Takes what comes out of a sandbox, as it comes. It is the guest's word, and only its amount has
// been checked; not even that, for the console. An error ends the job.
class JobListener {
 public:
  virtual void OnConsole(ConsoleStream stream, std::string_view bytes) = 0;
  virtual Result<> OnEntry(const WorkEntry& entry) = 0;
  virtual Result<> OnFileBytes(std::string_view bytes) = 0;  // Of the last entry.

  // Before a job with network starts: an unbound TCP socket inside its sandbox. It must be closed
  // by the end of the job, since a later one may get the same network namespace.
  virtual Result<> OnProxySocket(UniqueFd socket) = 0;

  // In place of that, where we cannot reach into the sandbox: each connection to the proxy.
  virtual void OnProxyConnection(UniqueFd connection) = 0;

 protected:
  ~JobListener() = default;
};

struct InputFile {
  std::string path;  // DIRECTORY/NAME within the working directory, or one in a code folder.
  std::uint64_t size = 0;
  std::function<Result<UniqueFd>()> open;  // Null for what is no file.
  FrameKind kind = FrameKind::kFile;
  std::string link;
};

// Files that many jobs share and none changes. They are there for as long as this is.
struct CodeFolder {
  std::string name;                 // In the engine's directory of such folders.
  std::vector<InputFile> contents;  // Parents first.
};

struct Job {
  Language language = Language::kPython;
  std::string code;     // A hint at which libraries will be needed.
  std::string payload;  // For the guest's runner.
  std::vector<InputFile> files;
  std::shared_ptr<const CodeFolder> folder;
  Seconds timeout{};
  // In place of the back end's, whose CPU cores, processes and disk still hold.
  std::optional<RunLimits> limits;
  bool has_network = false;
  JobListener* listener = nullptr;
  std::string project;  // Empty for a job of our own.

  // Only for a hosted back end.
  std::string source;  // All of the code, which the payload then lacks.
  bool is_on_own_cloud = false;
};

struct Exited {
  int code = 0;
};

struct Signaled {
  int signal = 0;
};

enum class Exceeded : std::uint8_t {
  kWallTime,
  kCpuTime,
  kMemory,
  kTotalMemory,
  kResultSize,
  kFileCount,
  kFileBytes,
  kDisk,
};

using Ending = std::variant<Exited, Signaled, Exceeded>;

struct Usage {
  Milliseconds wall{};
  Milliseconds cpu{};
  std::uint64_t peak_memory_bytes = 0;
};

struct Execution {
  Ending ending;
  bool was_refused_a_process = false;
  std::string result;  // The guest's bytes, unchecked.
  Usage usage;
  std::string explanation;  // In place of the ending's usual words, where a provider caused it.
};

class RunningJob : public Operation {
 public:
  virtual Usage UsageSoFar() const = 0;
};

class RunBackend {
 public:
  using Done = std::move_only_function<void(Result<Execution>)>;

  RunBackend() = default;
  RunBackend(const RunBackend&) = delete;
  RunBackend& operator=(const RunBackend&) = delete;
  virtual ~RunBackend() = default;

  // Runs the job in a sandbox that nothing else has used, or will. `done` is never called before
  // this returns. Destroying the operation kills every process of the run.
  virtual std::unique_ptr<RunningJob> Start(Job job, Done done) = 0;

  // On someone else's machines, where code is deployed before it runs, no proxy of ours stands
  // between it and the network, and destroying the operation only abandons the run.
  virtual bool is_hosted() const { return false; }
};

}  // namespace sandlot
