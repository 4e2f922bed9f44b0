// One JSON object per line on stderr. Code, inputs, outputs, console text and the messages of
// users' errors must never be logged.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/json_writer.h"

namespace sandlot {

enum class LogLevel : std::uint8_t { kDebug, kInfo, kWarning, kError };

// Written when it is destroyed: Log(LogLevel::kInfo, "run").With("id", id);
class Log {
 public:
  Log(LogLevel level, std::string_view event);
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  Log& With(std::string_view name, const auto& value) {
    fields_.Member(name, value);
    return *this;
  }

 private:
  LogLevel level_;
  JsonWriter fields_;
};

std::optional<LogLevel> ParseLogLevel(std::string_view name);
void SetLogLevel(LogLevel least);

// From here on a thread does the writing, and drops the oldest lines when stderr is not being
// read, so that a stuck log collector cannot stall requests.
void LogInBackground();

// Gives that thread a moment to finish.
void FlushLog();

}  // namespace sandlot
