#include "run/field_type.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/json_writer.h"
#include "base/text.h"
#include "run/scalars.h"

namespace sandlot {
namespace {

using enum FieldType;
using Kind = Json::Kind;

constexpr std::array<std::string_view, 9> kNames{"string", "number", "integer", "boolean", "array",
                                                 "object", "date",   "binary",  "file"};
constexpr std::array kExpectations{"a string",
                                   "a number",
                                   "an integer",
                                   "a boolean",
                                   "an array",
                                   "an object",
                                   "a date (ISO 8601, such as 2025-04-30 or 2025-04-30T09:30:00Z)",
                                   "binary data (base64)",
                                   R"(a file ({"id": ...}, as an upload gives it))"};

std::optional<Json> Exactly(const Json& value, FieldType type) {
  const auto if_kind = [&value](Kind kind) {
    return value.is(kind) ? std::optional(value) : std::nullopt;
  };
  std::optional<std::string> text;
  switch (type) {
    case kString:
      return if_kind(Kind::kString);
    case kNumber:
      return if_kind(Kind::kNumber);
    case kBoolean:
      return if_kind(Kind::kBoolean);
    case kArray:
      return if_kind(Kind::kArray);
    case kObject:
      return if_kind(Kind::kObject);
    case kInteger:
      if (value.is(Kind::kNumber)) text = AsInteger(value.text());
      return text ? std::optional(Json::FromTrustedText(*std::move(text))) : std::nullopt;
    case kDate:
      if (value.is(Kind::kString)) text = AsIsoDate(value.String());
      break;
    case kBinary:
      if (value.is(Kind::kString)) text = AsBase64(value.String());
      break;
    case kFile:
      const Json id = value.is(Kind::kObject) ? value["id"] : value;
      if (!id.is(Kind::kString) || id.String().starts_with('{')) break;
      return JsonWriter().BeginObject().Member("id", id).EndObject().TakeJson();
  }
  return text ? std::optional(Json::FromString(*text)) : std::nullopt;
}

// Platforms' forms and templates turn every value into text. This reads such text back.
Json Reinterpret(const Json& value, FieldType type, std::size_t max_depth) {
  if (type == kString && (value.is(Kind::kNumber) || value.is(Kind::kBoolean))) {
    return Json::FromString(value.text());
  }
  if (type == kString || type == kDate || type == kBinary) return value;
  std::string text = value.is(Kind::kString) ? value.String() : std::string(value.text());
  if (type == kBoolean) {
    text = AsciiLower(Trim(text));
    if (text == "1" || text == "0") text = text == "1" ? "true" : "false";
  } else if (type == kNumber || type == kInteger) {
    text = AsJsonNumber(text);
  }
  return Json::Parse(std::move(text), max_depth).value_or(value);
}

std::unexpected<std::string> Mismatch(const Json& value, FieldType type) {
  return std::unexpected(fmt::format(
      "expected {}, got {}", kExpectations.at(std::to_underlying(type)), DescribeValue(value)));
}

}  // namespace

std::optional<FieldType> ParseFieldType(std::string_view name) {
  const auto* found = std::ranges::find(kNames, AsciiLower(name));
  if (found == kNames.end()) return std::nullopt;
  return static_cast<FieldType>(found - kNames.begin());
}

std::string_view NameOf(FieldType type) { return kNames.at(std::to_underlying(type)); }

std::string FieldTypeNames() { return fmt::format("{}", fmt::join(kNames, ", ")); }

Checked CheckValue(const Json& value, FieldType type) {
  if (std::optional<Json> exact = Exactly(value, type)) return *std::move(exact);
  return Mismatch(value, type);
}

Checked ConvertValue(const Json& value, FieldType type, std::size_t max_depth) {
  std::optional<Json> converted = Exactly(value, type);
  if (!converted) converted = Exactly(Reinterpret(value, type, max_depth), type);
  if (converted) return *std::move(converted);
  return Mismatch(value, type);
}

std::string DescribeValue(const Json& value) {
  constexpr std::size_t kShownCharacters = 40;
  if (value.is(Kind::kNull)) return "null";
  return fmt::format("{} ({})", Describe(value.kind()), Abbreviate(value.text(), kShownCharacters));
}

}  // namespace sandlot
