// The two pipes between the daemon and one sandbox.
//
//   job:     a 32-bit little-endian size, then that much JSON
//   result:  the runner's JSON, if it got that far; then an ExitTrailer, unless it was all killed
//
// Everything on the result pipe is under the guest's control.
#pragma once

#include <array>
#include <cstdint>

namespace sandlot {

inline constexpr int kJobFd = 3;
inline constexpr int kResultFd = 4;

struct ExitTrailer {
  // JSON text has no NUL, so it cannot be taken for this.
  static constexpr std::array<char, 4> kMark{'\0', 'e', 'n', 'd'};

  std::int64_t peak_memory_kib = 0;
  std::int32_t wait_status = 0;
  std::array<char, 4> mark = kMark;
};

}  // namespace sandlot
