#include "run/scalars.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <utility>

#include "base/text.h"

namespace sandlot {
namespace {

// Beyond every float, yet a few bytes of input cannot become megabytes of zeros.
constexpr long kMaxExponent = 400;

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  // Consumes and returns the next character if it is one of `choices`; otherwise '\0'.
  char Take(std::string_view choices) {
    if (rest_.empty() || !choices.contains(rest_.front())) return '\0';
    return Advance(1).front();
  }
  bool Skip(std::string_view choices) { return Take(choices) != '\0'; }

  std::string_view Digits(std::size_t most = std::string_view::npos) {
    return Advance(std::min({rest_.find_first_not_of("0123456789"), rest_.size(), most}));
  }

  // Exactly `width` digits that come to at most `max`; otherwise -1.
  int Number(std::size_t width, int max) {
    const std::string_view digits = Digits(width);
    const int value = digits.size() == width ? ParseNumber<int>(digits).value_or(-1) : -1;
    return value <= max ? value : -1;
  }

  std::string_view rest() const { return rest_; }

 private:
  std::string_view Advance(std::size_t count) {
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::string_view rest_;
};

std::string_view WithoutLeadingZeros(std::string_view digits) {
  const std::size_t first = digits.find_first_not_of('0');
  return first == std::string_view::npos ? "0" : digits.substr(first);
}

std::optional<std::string> ScanDay(Scanner& scanner) {
  const int year = scanner.Number(4, 9999);
  const int month = scanner.Skip("-") ? scanner.Number(2, 12) : -1;
  const int day = scanner.Skip("-") ? scanner.Number(2, 31) : -1;
  if (year < 1 || month < 1 || day < 1 || !(std::chrono::year(year) / month / day).ok()) {
    return std::nullopt;
  }
  return fmt::format("{:04}-{:02}-{:02}", year, month, day);
}

std::optional<std::string> ScanTime(Scanner& scanner) {
  const int hour = scanner.Number(2, 23);
  const int minute = scanner.Skip(":") ? scanner.Number(2, 59) : -1;
  const bool has_seconds = scanner.Skip(":");
  const int second = has_seconds ? scanner.Number(2, 59) : 0;
  if (hour < 0 || minute < 0 || second < 0) return std::nullopt;
  std::string time = fmt::format("T{:02}:{:02}:{:02}", hour, minute, second);
  if (!has_seconds || !scanner.Skip(".,")) return time;
  const std::string_view fraction = scanner.Digits();
  return fraction.empty() ? std::nullopt : std::optional(fmt::format("{}.{}", time, fraction));
}

std::optional<std::string> ScanZone(Scanner& scanner) {
  if (scanner.Skip("Zz")) return "Z";
  const char sign = scanner.Take("+-");
  if (sign == '\0') return "";
  const int hours = scanner.Number(2, 23);
  const int minutes = scanner.Skip(":") || !scanner.rest().empty() ? scanner.Number(2, 59) : 0;
  if (hours < 0 || minutes < 0) return std::nullopt;
  return fmt::format("{}{:02}:{:02}", sign, hours, minutes);
}

}  // namespace

std::string AsJsonNumber(std::string_view text) {
  Scanner scanner(Trim(text));
  const bool negative = scanner.Take("+-") == '-';
  const std::string_view whole = scanner.Digits();
  const std::string_view fraction = scanner.Skip(".") ? scanner.Digits() : "";
  if (whole.empty() && fraction.empty()) return std::string(text);
  if (scanner.rest().starts_with('.')) return std::string(text);
  return fmt::format("{}{}{}{}{}", negative ? "-" : "", WithoutLeadingZeros(whole),
                     fraction.empty() ? "" : ".", fraction, scanner.rest());
}

std::optional<std::string> AsInteger(std::string_view number) {
  Scanner scanner(number);
  const bool negative = scanner.Skip("-");
  std::string digits(scanner.Digits());
  const std::string_view fraction = scanner.Skip(".") ? scanner.Digits() : "";
  std::optional<long> exponent = 0;
  if (scanner.Skip("eE")) {
    scanner.Skip("+");
    exponent = ParseNumber<long>(scanner.rest());
  }
  if (!exponent || *exponent > kMaxExponent || *exponent < -kMaxExponent) return std::nullopt;

  digits += fraction;
  if (const long shift = *exponent - std::ssize(fraction); shift >= 0) {
    digits.append(shift, '0');
  } else {
    const std::size_t point = std::max(0L, std::ssize(digits) + shift);
    if (digits.find_first_not_of('0', point) != std::string::npos) return std::nullopt;
    digits.resize(point);
  }
  const std::string_view magnitude = WithoutLeadingZeros(digits);
  return fmt::format("{}{}", negative && magnitude != "0" ? "-" : "", magnitude);
}

std::optional<std::string> AsIsoDate(std::string_view text) {
  Scanner scanner(Trim(text));
  std::optional<std::string> date = ScanDay(scanner);
  if (date && scanner.Skip("Tt ")) {
    const std::optional<std::string> time = ScanTime(scanner);
    const std::optional<std::string> zone = ScanZone(scanner);
    if (!time || !zone) return std::nullopt;
    *date += *time + *zone;
  }
  return scanner.rest().empty() ? date : std::nullopt;
}

std::optional<std::string> AsBase64(std::string_view text) {
  std::string symbols;
  symbols.reserve(text.size() + 2);
  std::size_t padding = 0;
  for (char symbol : text) {
    if (symbol == '\r' || symbol == '\n') continue;
    if (symbol == '=') {
      ++padding;
      continue;
    }
    if (symbol == '-' || symbol == '_') symbol = symbol == '-' ? '+' : '/';
    const bool known =
        std::isalnum(static_cast<unsigned char>(symbol)) != 0 || symbol == '+' || symbol == '/';
    if (!known || padding > 0) return std::nullopt;
    symbols += symbol;
  }
  const std::size_t missing = (4 - (symbols.size() % 4)) % 4;
  if (missing == 3 || (padding != 0 && padding != missing)) return std::nullopt;
  return symbols.append(missing, '=');
}

}  // namespace sandlot
