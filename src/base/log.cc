#include "base/log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <thread>

#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kBacklogLines = 4096;

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  return kLevels.at(std::to_underlying(level));
}

struct Output {
  std::shared_ptr<spdlog::logger> logger;
  std::shared_ptr<spdlog::details::thread_pool> writer;
};

Output& TheOutput() {
  // Never destroyed: joining a writer that is stuck on stderr would block the exit.
  static Output* const output = [] {
    auto logger = std::make_shared<spdlog::logger>(
        "sandlot", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    logger->set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})",
                        spdlog::pattern_time_type::utc);
    return new Output{.logger = std::move(logger), .writer = nullptr};
  }();
  return *output;
}

}  // namespace

Log::Log(LogLevel level, std::string_view event) : level_(level) { With("event", event); }

Log::~Log() { TheOutput().logger->log(ToSpdlog(level_), fields_.Take()); }

std::optional<LogLevel> ParseLogLevel(std::string_view name) {
  for (const LogLevel level :
       {LogLevel::kDebug, LogLevel::kInfo, LogLevel::kWarning, LogLevel::kError}) {
    if (spdlog::level::from_str(AsciiLower(name)) == ToSpdlog(level)) return level;
  }
  return std::nullopt;
}

void SetLogLevel(LogLevel least) { TheOutput().logger->set_level(ToSpdlog(least)); }

void LogInBackground() {
  Output& output = TheOutput();
  output.writer = std::make_shared<spdlog::details::thread_pool>(kBacklogLines, 1);
  auto logger = std::make_shared<spdlog::async_logger>(
      "sandlot", output.logger->sinks().front(), output.writer,
      spdlog::async_overflow_policy::overrun_oldest);
  logger->set_level(output.logger->level());
  output.logger = std::move(logger);
}

void FlushLog() {
  const Output& output = TheOutput();
  if (!output.writer) return;
  // The flush is queued too, so an empty queue means that every line before it is out.
  output.logger->flush();
  for (int tries = 0; tries < 1000 && output.writer->queue_size() > 0; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace sandlot
