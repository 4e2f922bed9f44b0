// The two pipes between the daemon and one sandbox.
//
//   job:     a JobHeader, the job's JSON, then a kFile frame for each input file and, where its
//            code folder cannot be mounted, a frame for each thing in that
//   result:  the runner's JSON, if it got that far; after outputs, a frame for each thing in the
//            working directory; then a kExit frame, unless it was all killed
//
// So the daemon never opens a path in a sandbox. Everything on the result pipe is under the guest's
// control.
#pragma once

#include <array>
#include <cstdint>

namespace sandlot {

inline constexpr int kJobFd = 3;
inline constexpr int kResultFd = 4;

// With basic isolation a sandbox has another directory in place of /sandbox, and its runner
// translates.
inline constexpr const char* kWorkDirectory = "/sandbox/work";
inline constexpr const char* kCodeFolder = "../task";  // From there.

struct JobHeader {
  std::uint64_t max_file_bytes = 0;
  std::uint64_t memory_bytes = 0;
  std::uint32_t json_bytes = 0;
  std::uint32_t file_count = 0;
};

enum class FrameKind : std::uint8_t {
  kFile,  // The only one in a result whose path is followed by `size` bytes.
  kUnchangedInput,
  kFileTooLarge,
  kDirectory,
  kLink,
  kSpecial,
  kExit,  // Has no path. Its `size` is the peak memory in KiB.
  // Only on the job pipe, with paths relative to kCodeFolder. A link's bytes are its target.
  kCodeFile,
  kCodeProgram,
  kCodeDirectory,
  kCodeLink,
};

// Followed by a path, relative to the working directory.
struct Frame {
  // JSON text has no NUL, so it cannot be taken for this.
  static constexpr std::array<char, 5> kMark{'\0', 'f', 'r', 'a', 'm'};

  std::array<char, 5> mark = kMark;
  FrameKind kind = FrameKind::kExit;
  std::uint16_t path_bytes = 0;
  std::int64_t wait_status = 0;
  std::uint64_t size = 0;
};

}  // namespace sandlot
