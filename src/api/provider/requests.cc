#include "api/provider/requests.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"

namespace sandlot {

Result<Json> TakeBody(HttpRequest& request, Json::Kind kind) {
  constexpr std::size_t kDeepest = 32;
  const std::string_view text = Trim(WithoutByteOrderMark(request.body));
  const Result<Json> body = Json::Parse(std::string(text.empty() ? "{}" : text), kDeepest);
  if (!body) return Invalid("the body is not valid JSON: " + body.error().message);
  return body->is(kind) ? body : Invalid(fmt::format("the body must be {}", Describe(kind)));
}

Result<Json> MemberOf(const Json& object, std::string_view name, Json::Kind kind) {
  Json value = object[name];
  if (value.is(kind) || value.is(Json::Kind::kNull)) return value;
  return Invalid(
      fmt::format("{} must be {}, not {}", name, Describe(kind), Describe(value.kind())));
}

Result<std::string> TextOf(const Json& object, std::string_view name) {
  std::string text = TRY(MemberOf(object, name, Json::Kind::kString)).String();
  if (text.contains('\0')) return Invalid(fmt::format("{} has a NUL", name));
  return text;
}

Result<std::optional<std::uint64_t>> CountOf(const Json& object, std::string_view name,
                                             std::uint64_t most) {
  const Json value = TRY(MemberOf(object, name, Json::Kind::kNumber));
  if (value.is(Json::Kind::kNull)) return std::nullopt;
  const double number = ParseNumber<double>(value.text()).value_or(-1);
  if (number >= 0 && number <= static_cast<double>(most) && number == std::floor(number))
    return static_cast<std::uint64_t>(number);
  return Invalid(fmt::format("{} must be a whole number from 0 to {}", name, most));
}

Result<std::vector<std::string>> WordsOf(const Json& object, std::string_view name) {
  std::vector<std::string> words;
  for (auto items = TRY(MemberOf(object, name, Json::Kind::kArray)).Items();
       const auto item = items.Next();) {
    if (!item->value.is(Json::Kind::kString) ||
        words.emplace_back(item->value.String()).contains('\0')) {
      return Invalid(fmt::format("{} must be a list of strings with no NUL", name));
    }
  }
  return words;
}

Result<std::optional<double>> QuantityOf(const Json& object, std::string_view name) {
  static const std::map<std::string, double> units{
      {"", 1},     {"m", 1e-3},     {"k", 1e3},      {"M", 1e6},      {"G", 1e9},
      {"T", 1e12}, {"Ki", 1 << 10}, {"Mi", 1 << 20}, {"Gi", 1 << 30}, {"Ti", 1LL << 40}};
  const Json value = object[name];
  const std::string text(value.is(Json::Kind::kString) ? Trim(value.String()) : value.text());
  if (value.is(Json::Kind::kNull) || text.empty()) return std::nullopt;
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<double> number = ParseNumber<double>(text.substr(0, digits));
  const std::string suffix(Trim(text.substr(digits)));
  // Only "m" and "M" differ by their case.
  const auto unit = std::ranges::find_if(units, [&](const auto& known) {
    return suffix == known.first ||
           (AsciiLower(suffix) != "m" && AsciiLower(suffix) == AsciiLower(known.first));
  });
  if (number && unit != units.end() && *number * unit->second < 1e18) return *number * unit->second;
  return Invalid(fmt::format("{} is {}, which is no quantity such as 2, 500m, 512Mi or 2Gi", name,
                             Quoted(text)));
}

Result<MiB> SizeOf(const Json& object, std::string_view name) {
  const double bytes = TRY(QuantityOf(object, name)).value_or(0);
  return MiB{static_cast<std::uint64_t>(std::ceil(bytes / (1 << 20)))};
}

std::vector<std::string> QueryValues(const HttpRequest& request, std::string_view name) {
  std::vector<std::string> values;
  for (auto& [given, value] : request.Query()) {
    if (given == name && !value.empty()) values.push_back(std::move(value));
  }
  return values;
}

std::string QueryValue(const HttpRequest& request, std::string_view name) {
  const std::vector<std::string> values = QueryValues(request, name);
  return values.empty() ? "" : values.front();
}

Result<std::uint64_t> QueryCount(const HttpRequest& request, std::string_view name,
                                 std::uint64_t usual) {
  const std::string text = QueryValue(request, name);
  if (text.empty()) return usual;
  if (const auto count = ParseNumber<std::int64_t>(text); count && *count >= 0) return *count;
  return Invalid(fmt::format("{} must be a whole number", name));
}

}  // namespace sandlot
