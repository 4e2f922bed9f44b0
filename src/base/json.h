// A JSON value that stays the text it came as. It is checked once and then read only as deeply as
// needed, so numbers keep every digit and a large document costs no more memory than its bytes.
// Copies and parts share that text.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace sandlot {

struct JsonItem;

class Json {
 public:
  enum class Kind : std::uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

  // Walks the members of an object or the elements of an array.
  class Cursor;

  Json() = default;  // null

  // Fails with kTooLarge if arrays and objects nest deeper than `max_depth`.
  static Result<Json> Parse(std::string text, std::size_t max_depth);

  // For text that is JSON by construction, such as a JsonWriter's.
  static Json FromTrustedText(std::string text);
  static Json FromString(std::string_view value);

  Kind kind() const;
  bool is(Kind wanted) const { return kind() == wanted; }
  std::string_view text() const { return text_; }

  // The value of a string. JavaScript and Python strings may hold half a surrogate pair; it is
  // kept in its three-byte form, which JsonWriter turns back into an escape.
  std::string String() const;

  // The memory that keeping this value keeps.
  std::size_t document_size() const { return document_ ? document_->size() : 0; }

  // Yields nothing for a value that is neither array nor object.
  Cursor Items() const;

  // The last member of that name, as in JavaScript and Python; null if there is none.
  Json operator[](std::string_view name) const;

 private:
  Json(std::shared_ptr<const std::string> document, std::string_view text)
      : document_(std::move(document)), text_(text) {}

  std::shared_ptr<const std::string> document_;
  std::string_view text_ = "null";
};

struct JsonItem {
  std::string name;  // Empty for an array's element.
  Json value;
};

class Json::Cursor {
 public:
  explicit Cursor(Json container);
  std::optional<JsonItem> Next();

 private:
  Json TakeValue();

  Json container_;
  std::string_view rest_;
};

// The length of the string, quotes included, at the start of some valid JSON text.
std::size_t JsonStringLength(std::string_view text);

// "a string", "an object" and so on, for messages.
std::string_view Describe(Json::Kind kind);

}  // namespace sandlot
