#include "archive/stored_archive.h"

#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {

StoredArchive StoredArchive::From(const Json& json) {
  const auto count = [&](const char* name) {
    return ParseNumber<std::uint64_t>(json[name].text()).value_or(0);
  };
  return {.name = json["name"].String(),
          .sha256 = json["sha256"].String(),
          .size = count("size"),
          .totals{.entries = count("entries"), .bytes = count("bytes")}};
}

Json StoredArchive::ToJson() const {
  if (name.empty()) return {};
  JsonWriter json;
  json.BeginObject().Member("name", name).Member("sha256", sha256).Member("size", size);
  return json.Member("entries", totals.entries)
      .Member("bytes", totals.bytes)
      .EndObject()
      .TakeJson();
}

}  // namespace sandlot
