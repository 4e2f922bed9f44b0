#include "base/json_writer.h"

#include <fmt/core.h>

#include "base/text.h"

namespace sandlot {

JsonWriter& JsonWriter::Raw(std::string_view text) {
  if (std::exchange(after_value_, true)) text_ += ',';
  text_ += text;
  return *this;
}

JsonWriter& JsonWriter::Splice(const Json& object) {
  if (!object.is(Json::Kind::kObject)) return *this;
  const std::string_view members = Trim(object.text().substr(1, object.text().size() - 2));
  return members.empty() ? *this : Raw(members);
}

JsonWriter& JsonWriter::Decimal(double value) { return Raw(fmt::format("{:.3f}", value)); }

JsonWriter& JsonWriter::Value(std::string_view value) {
  const auto byte_at = [value](std::size_t i) { return static_cast<unsigned char>(value[i]); };
  Raw("\"");
  for (std::size_t i = 0; i < value.size(); ++i) {
    const unsigned byte = byte_at(i);
    if (byte == '"' || byte == '\\') {
      text_ += {'\\', value[i]};
    } else if (byte == '\n') {
      text_ += "\\n";
    } else if (byte < 0x20) {
      text_ += fmt::format("\\u{:04x}", byte);
    } else if (byte == 0xED && i + 2 < value.size() && byte_at(i + 1) >= 0xA0) {
      // Half a surrogate pair has no UTF-8 form.
      const unsigned low_bits = ((byte_at(i + 1) & 0x3FU) << 6U) | (byte_at(i + 2) & 0x3FU);
      text_ += fmt::format("\\ud{:03x}", low_bits);
      i += 2;
    } else {
      text_ += value[i];
    }
  }
  text_ += '"';
  return *this;
}

}  // namespace sandlot
