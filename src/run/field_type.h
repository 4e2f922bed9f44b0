// The types of declared fields, and which JSON values belong to each.
#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"

namespace sandlot {

enum class FieldType : std::uint8_t {
  kString,
  kNumber,
  kInteger,
  kBoolean,
  kArray,
  kObject,
  kDate,
  kBinary,
  kFile,
};

std::optional<FieldType> ParseFieldType(std::string_view name);
std::string_view NameOf(FieldType type);
std::string FieldTypeNames();

// The value in the type's one spelling, or what was expected and what came.
using Checked = std::expected<Json, std::string>;

// Refuses a value of any other type. A file is a reference or an id, and becomes {"id"}.
Checked CheckValue(const Json& value, FieldType type);

// Also takes a value of another type that can mean only one thing, such as "42" for an integer.
Checked ConvertValue(const Json& value, FieldType type, std::size_t max_depth);

// Such as `a string ("twelve")`.
std::string DescribeValue(const Json& value);

}  // namespace sandlot
