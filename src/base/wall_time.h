// The calendar's time, for records. Durations are measured with Clock.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/units.h"

namespace sandlot {

using WallTime = std::chrono::sys_time<std::chrono::microseconds>;

WallTime Now();
WallTime Later(WallTime time, Seconds delay);

// A lifetime of zero never ends.
WallTime ExpiryAfter(WallTime start, Seconds lifetime);

// As in 2025-04-30T09:30:00.000Z.
std::string FormatTime(WallTime time);

// Takes an ISO 8601 date, with or without a time. With no zone it is in UTC.
std::optional<WallTime> ParseTime(const std::string& text);

// Ids with one prefix sort in the order that they were made, and cannot be guessed.
std::string NewId(std::string_view prefix);

// Sorts after the ids that were made before `time`, and before all others.
std::string IdBoundary(std::string_view prefix, WallTime time);

}  // namespace sandlot
