#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/settings_table.h"

namespace sandlot {
namespace {

// So that the output can be shown to others. A password may be in a URL's user or its query.
std::string WithoutCredentials(std::string_view name, const std::string& value) {
  const bool is_address = value.contains("://") || name.ends_with("proxy");
  const bool is_secret = name.ends_with("key") || name.ends_with(".secret") ||
                         (is_address && value.find_first_of("@?") != value.npos);
  return is_secret && !value.empty() ? "***" : ToUtf8(value);
}

// As JSON, which is TOML too.
struct ValueWriter {
  std::string operator()(const std::string* text) const {
    return JsonWriter().Value(WithoutCredentials(name, *text)).Take();
  }
  std::string operator()(const std::vector<std::string>* list) const {
    JsonWriter json;
    json.BeginArray();
    for (const std::string& entry : *list) json.Value(WithoutCredentials(name, entry));
    return json.EndArray().Take();
  }
  std::string operator()(const Seconds* time) const { return fmt::format("{}", time->count()); }
  std::string operator()(const bool* flag) const { return fmt::format("{}", *flag); }
  std::string operator()(const double* number) const { return fmt::format("{}", *number); }
  std::string operator()(const std::uint64_t* count) const { return std::to_string(*count); }

  std::string_view name;
};

}  // namespace

Result<int> ConfigCommand(const Settings& settings, const Output& output) {
  Settings copy = settings;
  std::vector<Setting> table = AllSettings(copy);
  std::ranges::sort(table, {}, &Setting::name);
  std::string text =
      settings.file.empty() ? "# No file was read.\n" : fmt::format("# With {}\n", settings.file);
  JsonWriter json;
  json.BeginObject();
  for (const Setting& setting : table) {
    const std::string value = std::visit(ValueWriter{setting.name}, setting.target);
    json.Member(setting.name, Json::FromTrustedText(value));
    text += fmt::format("{} = {}\n", setting.name, value);
  }
  return output.Finish(json.EndObject().TakeJson(), text);
}

}  // namespace sandlot
