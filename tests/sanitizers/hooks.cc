// Linked into sanitized programs. It copies all that a sanitizer prints to a file that
// scripts/sanitize has made. The file is mapped at the start, since a mapping stays with a process
// and its forks when they change user or root or close their descriptors, and ends at an exec.

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <span>

namespace {

// The file is this count and then the text.
std::atomic<std::uint64_t>* used = nullptr;
std::span<char> space;
const char* current_test = nullptr;

[[gnu::constructor(101)]] void MapReports() {
  const int file = ::open(SANDLOT_REPORTS, O_RDWR | O_CLOEXEC);
  if (file < 0) return;
  struct stat status{};
  ::fstat(file, &status);
  void* start = ::mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  ::close(file);
  if (start == MAP_FAILED) return;
  used = static_cast<std::atomic<std::uint64_t>*>(start);
  space = std::span(static_cast<char*>(start), status.st_size).subspan(sizeof *used);
  current_test = std::getenv("PYTEST_CURRENT_TEST");
}

// It calls nothing, since the sanitizer that is reporting intercepts much of libc.
void Append(const volatile char* text) {
  std::uint64_t size = 0;
  while (text[size] != '\0') ++size;
  const std::uint64_t at = used->fetch_add(size);
  for (std::uint64_t i = 0; i < size && at + i < space.size(); ++i) space[at + i] = text[i];
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the sanitizers and the linker choose these names.
extern "C" {

void __sanitizer_on_print(const char* text) {
  if (used == nullptr) return;
  if (current_test != nullptr) {
    Append("\nFrom a process that was started by ");
    Append(current_test);
    Append("\n");
    current_test = nullptr;
  }
  Append(text);
}

// Here and not in variables, which do not reach every process. The last is for libfaketime.
const char* __asan_default_options() {
  return "detect_stack_use_after_return=1:check_initialization_order=1:strict_init_order=1:"
         "handle_abort=1:handle_sigill=1:verify_asan_link_order=0";
}
const char* __ubsan_default_options() { return "print_stacktrace=1"; }
const char* __tsan_default_options() { return "handle_abort=1:atexit_sleep_ms=0"; }

// We fork only while we have one thread, so no handlers need to run.
pid_t __wrap_fork() { return ::_Fork(); }

// libstdc++ gives it the steady clock.
int __wrap_pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t /*clock*/,
                                   const timespec* deadline) {
  using std::chrono::steady_clock, std::chrono::system_clock;
  const std::chrono::nanoseconds on_the_wall =
      std::chrono::seconds(deadline->tv_sec) + std::chrono::nanoseconds(deadline->tv_nsec) -
      steady_clock::now().time_since_epoch() + system_clock::now().time_since_epoch();
  const timespec until{.tv_sec = on_the_wall.count() / std::nano::den,
                       .tv_nsec = on_the_wall.count() % std::nano::den};
  return ::pthread_mutex_timedlock(mutex, &until);
}
}
// NOLINTEND(readability-identifier-naming)
