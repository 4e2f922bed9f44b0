#include "base/wall_time.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>

#include "base/crypto.h"
#include "base/expiry_clock.h"

namespace sandlot {

using std::chrono::microseconds;
using std::chrono::seconds;

WallTime Now() {
  const WallTime now = std::chrono::floor<microseconds>(std::chrono::system_clock::now());
  NoteWallTime(now);
  return now;
}

WallTime Later(WallTime time, Seconds delay) {
  return time + std::chrono::round<microseconds>(delay);
}

WallTime ExpiryAfter(WallTime start, Seconds lifetime) {
  return lifetime == Seconds() ? WallTime::max() : Later(start, lifetime);
}

std::string FormatTime(WallTime time) {
  const auto whole = std::chrono::floor<seconds>(time);
  const std::time_t since_epoch = whole.time_since_epoch().count();
  std::tm parts{};
  std::array<char, 32> text{};
  std::ignore = std::strftime(text.data(), text.size(), "%FT%T", ::gmtime_r(&since_epoch, &parts));
  return fmt::format("{}.{:03}Z", text.data(), (time - whole).count() / 1000);
}

std::optional<WallTime> ParseTime(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%d", &parts);
  const auto day = std::chrono::year(1900 + parts.tm_year) / (parts.tm_mon + 1) / parts.tm_mday;
  if (!day.ok() || text.contains('\0')) return std::nullopt;
  if (rest != nullptr && *rest != '\0')
    rest =
        std::string_view("Tt ").contains(*rest) ? ::strptime(rest + 1, "%H:%M", &parts) : nullptr;
  Seconds fraction{};
  if (rest != nullptr && *rest == ':') {
    char* end = nullptr;
    fraction = Seconds(std::strtod(rest + 1, &end));
    rest = fraction >= Seconds() && fraction < Seconds(61) ? end : nullptr;
  }
  if (rest != nullptr && *rest != '\0') rest = ::strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  const seconds zone(parts.tm_gmtoff);
  return Later(WallTime(seconds(::timegm(&parts)) - zone), fraction);
}

std::string NewId(std::string_view prefix) { return IdBoundary(prefix, Now()) + RandomHex(8); }

std::string IdBoundary(std::string_view prefix, WallTime time) {
  constexpr std::int64_t kLatest = (1L << 56) - 1;
  return fmt::format("{}{:014x}", prefix, std::clamp(time.time_since_epoch().count(), 0L, kLatest));
}

}  // namespace sandlot
