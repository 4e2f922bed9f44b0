// Writes compact JSON, front to back. Strings must be UTF-8 (see ToUtf8) or come from a Json.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "base/json.h"

namespace sandlot {

class JsonWriter {
 public:
  JsonWriter& BeginObject() { return Raw("{").ExpectValue(); }
  JsonWriter& EndObject() { return ExpectValue().Raw("}"); }
  JsonWriter& BeginArray() { return Raw("[").ExpectValue(); }
  JsonWriter& EndArray() { return ExpectValue().Raw("]"); }
  JsonWriter& Key(std::string_view name) {
    return Value(name).ExpectValue().Raw(":").ExpectValue();
  }

  JsonWriter& Value(std::string_view value);
  JsonWriter& Value(const Json& value) { return Raw(value.text()); }
  JsonWriter& Value(std::same_as<bool> auto value) { return Raw(value ? "true" : "false"); }
  JsonWriter& Value(std::floating_point auto value) { return Decimal(value); }
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  JsonWriter& Value(Integer value) {
    return Raw(std::to_string(value));
  }

  JsonWriter& Member(std::string_view name, const auto& value) { return Key(name).Value(value); }

  JsonWriter& Array(const auto& values) {
    BeginArray();
    for (const auto& value : values) Value(value);
    return EndArray();
  }

  // From pairs of a name and a value.
  JsonWriter& Object(const auto& members) {
    BeginObject();
    for (const auto& [name, value] : members) Member(name, value);
    return EndObject();
  }

  // Copies all the members of `object` into the object that is being written.
  JsonWriter& Splice(const Json& object);

  Json TakeJson() { return Json::FromTrustedText(Take()); }
  std::string Take() { return std::move(text_); }

 private:
  JsonWriter& Raw(std::string_view text);
  JsonWriter& Decimal(double value);  // To three places.
  JsonWriter& ExpectValue() {
    after_value_ = false;
    return *this;
  }

  std::string text_;
  bool after_value_ = false;
};

}  // namespace sandlot
