// What libFuzzer calls. The environment names the target, and may give a folder for its seeds and
// the seconds of CPU time to stop after.

#include <fmt/core.h>

#include <csignal>
#include <ctime>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "fuzz/fuzz.h"

namespace sandlot::fuzz {
namespace {

constexpr std::time_t kCpuSecondsOfAnInput = 10;

std::string Setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

const Target& ChosenTarget() {
  static const Target& target = Targets().at(Setting("FUZZ_TARGET"));
  return target;
}

// libFuzzer's own limits go by the wall clock, which says little on a busy machine.
class CpuAlarm {
 public:
  explicit CpuAlarm(int signal) {
    sigevent event{.sigev_signo = signal, .sigev_notify = SIGEV_SIGNAL};
    Require(::timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer_) == 0);
  }

  void Set(std::time_t seconds) const {  // 0 for never.
    const itimerspec delay{.it_value{.tv_sec = seconds}};
    ::timer_settime(timer_, 0, &delay, nullptr);
  }

 private:
  timer_t timer_{};
};

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  SetLogLevel(LogLevel::kError);
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  const std::string folder = Setting("FUZZ_SEEDS");
  int count = 0;
  for (char selector = 0; const Check& check : ChosenTarget()) {
    for (const std::string& seed : check.seeds) {
      if (!folder.empty())
        Require(CreateFile(fmt::format("{}/{}", folder, ++count), selector + seed, 0644));
    }
    ++selector;
  }
  CpuAlarm(SIGUSR1).Set(ParseNumber<std::time_t>(Setting("FUZZ_SECONDS")).value_or(0));
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const CpuAlarm hang(SIGABRT);
  if (size == 0) return 0;
  const Target& target = ChosenTarget();
  hang.Set(kCpuSecondsOfAnInput);
  target[bytes[0] % target.size()].run({reinterpret_cast<const char*>(bytes) + 1, size - 1});
  hang.Set(0);
  return 0;
}

}  // namespace sandlot::fuzz
