#include "base/json.h"

#include <fmt/core.h>
#include <utf8cpp/utf8.h>

#include <algorithm>
#include <array>
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/src.hpp>
#include <charconv>
#include <iterator>
#include <limits>

#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kEscapeSize = 6;  // \uXXXX

// Lets Boost.JSON check a document without building anything.
struct IgnoreEverything {
  using Text = boost::json::string_view;

  // NOLINTBEGIN(readability-identifier-naming): Boost.JSON chooses these names.
  static constexpr std::size_t max_object_size = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t max_array_size = max_object_size;
  static constexpr std::size_t max_key_size = max_object_size;
  static constexpr std::size_t max_string_size = max_object_size;
  static bool on_document_begin(auto&&...) { return true; }
  static bool on_document_end(auto&&...) { return true; }
  static bool on_object_begin(auto&&...) { return true; }
  static bool on_object_end(auto&&...) { return true; }
  static bool on_array_begin(auto&&...) { return true; }
  static bool on_array_end(auto&&...) { return true; }
  static bool on_key_part(Text, auto&&...) { return true; }
  static bool on_key(Text, auto&&...) { return true; }
  static bool on_string_part(Text, auto&&...) { return true; }
  static bool on_string(Text, auto&&...) { return true; }
  static bool on_number_part(Text, auto&&...) { return true; }
  static bool on_int64(auto, Text, auto&) { return true; }
  static bool on_uint64(auto, Text, auto&) { return true; }
  static bool on_double(auto, Text, auto&) { return true; }
  static bool on_bool(auto&&...) { return true; }
  static bool on_null(auto&&...) { return true; }
  static bool on_comment_part(Text, auto&&...) { return true; }
  static bool on_comment(Text, auto&&...) { return true; }
  // NOLINTEND(readability-identifier-naming)
};

Result<> Check(std::string_view text, std::size_t max_depth) {
  boost::json::parse_options options;
  options.max_depth = max_depth;
  boost::json::basic_parser<IgnoreEverything> parser(options);
  boost::system::error_code error;
  const std::size_t used = parser.write_some(false, text.data(), text.size(), error);
  if (error == boost::json::error::too_deep) {
    return Fail(fmt::format("nested more than {} deep", max_depth), ErrorKind::kTooLarge);
  }
  if (!error && used == text.size()) return {};
  std::string cause = error ? error.message() : "text after the value";
  if (!IsUtf8(text)) cause = "not UTF-8";
  const auto line = std::ranges::count(text.substr(0, used), '\n') + 1;
  return Invalid(
      fmt::format("{} at byte {}{}", cause, used, line > 1 ? fmt::format(", line {}", line) : ""));
}

// Boost.JSON refuses half a surrogate pair, which JSON allows and cut JavaScript strings contain.
// It is shown a copy in which every \uDxxx escape is a harmless \u0xxx.
std::optional<std::string> WithoutSurrogateEscapes(std::string_view text) {
  std::optional<std::string> copy;
  for (std::size_t at = text.find("\\u"); at != text.npos; at = text.find("\\u", at + 2)) {
    if (at + 2 == text.size() || (text[at + 2] != 'd' && text[at + 2] != 'D')) continue;
    if (!copy) copy = text;
    (*copy)[at + 2] = '0';
  }
  return copy;
}

// The functions below read text that has passed Check.

std::size_t ValueLength(std::string_view text) {
  if (text[0] == '"') return JsonStringLength(text);
  if (text[0] != '[' && text[0] != '{') {
    return std::min(text.find_first_of(",]} \t\r\n"), text.size());
  }
  for (std::size_t at = 0, depth = 0;; ++at) {
    const char byte = text[at];
    if (byte == '"') at += JsonStringLength(text.substr(at)) - 1;
    if (byte == '[' || byte == '{') ++depth;
    if ((byte == ']' || byte == '}') && --depth == 0) return at + 1;
  }
}

std::uint32_t EscapedUnit(std::string_view escape) {
  std::uint32_t unit = 0;
  std::from_chars(escape.begin() + 2, escape.begin() + kEscapeSize, unit, 16);
  return unit;
}

// Consumes the escape at the start of `rest`.
std::uint32_t TakeEscape(std::string_view& rest) {
  if (rest[1] != 'u') {
    const char letter = rest[1];
    rest.remove_prefix(2);
    const std::size_t control = std::string_view("bfnrt").find(letter);
    return static_cast<unsigned char>(control == rest.npos ? letter : "\b\f\n\r\t"[control]);
  }
  const std::uint32_t unit = EscapedUnit(rest);
  rest.remove_prefix(kEscapeSize);
  if (unit < 0xD800 || unit > 0xDBFF || !rest.starts_with("\\u")) return unit;
  const std::uint32_t low = EscapedUnit(rest);
  if (low < 0xDC00 || low > 0xDFFF) return unit;
  rest.remove_prefix(kEscapeSize);
  return 0x10000 + ((unit - 0xD800) << 10U) + (low - 0xDC00);
}

}  // namespace

Result<Json> Json::Parse(std::string text, std::size_t max_depth) {
  text.erase(0, text.size() - WithoutByteOrderMark(text).size());
  if (Result<> checked = Check(text, max_depth); !checked) {
    const std::optional<std::string> lenient = WithoutSurrogateEscapes(text);
    TRY(lenient ? Check(*lenient, max_depth) : checked);
  }
  return FromTrustedText(std::move(text));
}

Json Json::FromTrustedText(std::string text) {
  auto document = std::make_shared<const std::string>(std::move(text));
  const std::string_view value = Trim(*document);
  return {std::move(document), value};
}

Json Json::FromString(std::string_view value) {
  return FromTrustedText(JsonWriter().Value(value).Take());
}

Json::Kind Json::kind() const {
  switch (text_[0]) {
    case 'n':
      return Kind::kNull;
    case 't':
    case 'f':
      return Kind::kBoolean;
    case '"':
      return Kind::kString;
    case '[':
      return Kind::kArray;
    case '{':
      return Kind::kObject;
    default:
      return Kind::kNumber;
  }
}

std::string Json::String() const {
  std::string value;
  if (!is(Kind::kString)) return value;
  for (std::string_view rest = text_.substr(1, text_.size() - 2); !rest.empty();) {
    const std::size_t plain = std::min(rest.find('\\'), rest.size());
    value.append(rest.substr(0, plain));
    rest.remove_prefix(plain);
    if (!rest.empty()) utf8::unchecked::append(TakeEscape(rest), std::back_inserter(value));
  }
  return value;
}

Json::Cursor Json::Items() const { return Cursor(*this); }

Json Json::operator[](std::string_view name) const {
  Json found;
  for (Cursor members = Items(); auto member = members.Next();) {
    if (member->name == name) found = std::move(member->value);
  }
  return found;
}

Json::Cursor::Cursor(Json container) : container_(std::move(container)) {
  if (container_.is(Kind::kArray) || container_.is(Kind::kObject)) {
    rest_ = Trim(container_.text_.substr(1, container_.text_.size() - 2));
  }
}

std::optional<JsonItem> Json::Cursor::Next() {
  if (rest_.empty()) return std::nullopt;
  JsonItem item;
  if (container_.is(Kind::kObject)) item.name = TakeValue().String();
  item.value = TakeValue();
  return item;
}

Json Json::Cursor::TakeValue() {
  const std::string_view value = rest_.substr(0, ValueLength(rest_));
  rest_.remove_prefix(std::min(rest_.find_first_not_of(",: \t\r\n", value.size()), rest_.size()));
  return {container_.document_, value};
}

std::size_t JsonStringLength(std::string_view text) {
  for (std::size_t quote = text.find('"', 1);; quote = text.find('"', quote + 1)) {
    const std::size_t backslashes = quote - 1 - text.find_last_not_of('\\', quote - 1);
    if (backslashes % 2 == 0) return quote + 1;
  }
}

std::string_view Describe(Json::Kind kind) {
  constexpr std::array kNames{"null", "a boolean", "a number", "a string", "an array", "an object"};
  return kNames.at(std::to_underlying(kind));
}

}  // namespace sandlot
