#include "backend/runtimes.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "channel/spawn.h"

namespace sandlot {
namespace {

using enum Language;
using enum Runtime::Role;

// The first match wins. The runners know by these names what to load.
constexpr std::array kRuntimes{
    Runtime{"python-plot", kPython, kLoaded, "matplotlib"},
    Runtime{"python-data", kPython, kLoaded, "pandas numpy openpyxl"},
    Runtime{"python-libs", kPython, kLoaded,
            "async asyncio concurrent httpx logging multiprocessing PIL requests subprocess "
            "tempfile threading yaml"},
    Runtime{"python-jinja", kPython, kLoaded, "jinja2"},
    Runtime{"python-std", kPython, kLoaded,
            "csv dataclasses decimal hashlib hmac random secrets statistics strptime traceback "
            "typing urllib uuid zoneinfo"},
    Runtime{"python", kPython, kPlain},
    Runtime{"python-cold", kPython, kCold},
    Runtime{"node-libs", kJavaScript, kLoaded, "axios crypto-js dayjs lodash moment qs uuid"},
    Runtime{"node", kJavaScript, kPlain},
    Runtime{"node-cold", kJavaScript, kCold},
};

bool HasWord(std::string_view text, std::string_view word) {
  const auto is_name_at = [text](std::size_t i) {
    return i < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[i])) != 0 || text[i] == '_');
  };
  for (std::size_t at = text.find(word); at != text.npos; at = text.find(word, at + 1)) {
    if (!is_name_at(at - 1) && !is_name_at(at + word.size())) return true;
  }
  return false;
}

std::vector<std::string> InterpreterArguments(Language language, const RunLimits& limits) {
  if (language == kPython) {
    // Unbuffered, so that what was printed survives a kill.
    return {"/usr/bin/env", "python3", "-u",
            fmt::format("{}/python/start.py", kGuestFilesDirectory)};
  }
  // V8 sizes its heap by the host's memory, and would let garbage outgrow the run's. The shim
  // lowers the most to each job's own.
  const std::uint64_t most_old_space = std::max<std::uint64_t>(limits.memory.count, 16384);
  const std::uint64_t semi_space = std::clamp<std::uint64_t>(limits.memory.count / 32, 1, 16);
  return {"/usr/bin/env", "node",
          // Threads do not survive a fork, so nothing may be left to them.
          "--single-threaded", "--v8-pool-size=1", "--no-wasm-async-compilation",
          // Its timer would be due in every fork.
          "--no-memory-reducer", fmt::format("--max-old-space-size={}", most_old_space),
          fmt::format("--initial-old-space-size={}", limits.memory.count / 4),
          fmt::format("--max-semi-space-size={}", semi_space),
          fmt::format("{}/node/start.js", kGuestFilesDirectory)};
}

}  // namespace

std::span<const Runtime> Runtimes() { return kRuntimes; }

std::size_t FindRuntime(std::string_view name) {
  return std::ranges::find(kRuntimes, name, &Runtime::name) - kRuntimes.begin();
}

std::size_t FindRuntime(Language language, Runtime::Role role) {
  const auto matches = [&](const Runtime& runtime) {
    return runtime.language == language && runtime.role == role;
  };
  return std::ranges::find_if(kRuntimes, matches) - kRuntimes.begin();
}

std::size_t GuessRuntime(Language language, std::string_view code) {
  const auto matches = [&](const Runtime& runtime) {
    return runtime.language == language &&
           (runtime.role == kPlain ||
            std::ranges::any_of(Split(runtime.telltale_words, ' '),
                                [code](std::string_view word) { return HasWord(code, word); }));
  };
  return std::ranges::find_if(kRuntimes, matches) - kRuntimes.begin();
}

Program ProgramFor(const Runtime& runtime, const RunLimits& limits) {
  Program program{
      .arguments = InterpreterArguments(runtime.language, limits),
      .environment = {
          "PATH=/opt/node/bin:/usr/local/bin:/usr/bin:/bin",
          "HOME=/sandbox/home",
          "TMPDIR=/sandbox/tmp",
          "USER=sandbox",
          "LANG=C.UTF-8",
          "TZ=UTC",
          // A thread for each of the host's cores would spend the run's processes and CPU.
          "OPENBLAS_NUM_THREADS=1",
          "UV_USE_IO_URING=0",
          // The worker shares its reaper's memory, and must not share this registration.
          "GLIBC_TUNABLES=glibc.pthread.rseq=0",
      }};
  if (runtime.role != kCold) {
    program.environment.push_back(
        fmt::format("LD_PRELOAD={}/close-packing.so", kGuestFilesDirectory));
  }
  program.arguments.emplace_back(runtime.name);
  return program;
}

}  // namespace sandlot
