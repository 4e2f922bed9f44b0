// Preloaded into fork servers, to put the pieces of an interpreter's heap side by side. V8 scatters
// them over the address space, so that a fork copies three page tables for each, and Python's lie
// between its libraries, where no huge page fits.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

namespace {

constexpr std::size_t kStep = 256 << 10;  // V8 aligns its pieces to this.
constexpr std::size_t kLargestPiece = 4 << 20;
constexpr std::size_t kAreaBytes = 256 << 20;
constexpr std::uintptr_t kGiB = 1 << 30;

std::atomic<bool> is_packing = true;

void* Map(std::uintptr_t address, std::size_t size, int protection, int flags, int fd,
          off_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(::syscall(SYS_mmap, address, size, protection, flags, fd, offset));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

void sandlot_stop_packing() { is_packing = false; }

void* mmap(void* hint, std::size_t size, int protection, int flags, int fd, off_t offset) noexcept {
  if (is_packing && (flags & ~MAP_NORESERVE) == (MAP_PRIVATE | MAP_ANONYMOUS) && size >= kStep &&
      size <= kLargestPiece) {
    // As random as the libraries' place, and well clear of what else the kernel puts below them.
    const std::uintptr_t area =
        (reinterpret_cast<std::uintptr_t>(&is_packing) & -kGiB) - (64 * kGiB);
    for (std::uintptr_t at = area; at < area + kAreaBytes; at += kStep) {
      void* piece = Map(at, size, protection, flags | MAP_FIXED_NOREPLACE, -1, 0);
      if (piece != MAP_FAILED) return piece;
      if (errno != EEXIST) break;
    }
  }
  return Map(reinterpret_cast<std::uintptr_t>(hint), size, protection, flags, fd, offset);
}

[[gnu::alias("mmap")]] void* mmap64(void*, std::size_t, int, int, int, off64_t) noexcept;
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
