#include "cli/output.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace sandlot {

Result<int> Output::Finish(const Json& json, std::string_view text, int status) const {
  TRY(is_json_ ? WriteAll(STDOUT_FILENO, fmt::format("{}\n", json.text()), "the output")
               : Text(text));
  return status;
}

Result<> Output::Text(std::string_view text) const {
  return is_json_ ? Result<>() : WriteAll(STDOUT_FILENO, text, "the output");
}

Result<> Output::CheckArchiveTarget(std::string_view file) const {
  if (file != "-") return {};
  if (is_json_) return Invalid("--json needs stdout, so name a file for the archive");
  if (::isatty(STDOUT_FILENO) == 1) return Invalid("stdout is a terminal; name a file, or use |");
  return {};
}

void Output::Report(const Error& error) const {
  std::ignore = WriteAll(STDERR_FILENO, fmt::format("sandlot: {}\n", error.message), "");
  JsonWriter json;
  json.BeginObject().Key("error").BeginObject();
  // Most errors of that kind are of the user's own files and settings.
  json.Member("kind", error.kind == ErrorKind::kInternal ? "failed" : NameOf(error.kind));
  std::ignore =
      Finish(json.Member("message", ToUtf8(error.message)).EndObject().EndObject().TakeJson());
}

std::string FormatTable(const Table& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}  ", row[i], widths[i]);
    std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
    text += fmt::format("{}\n", Trim(line));
  }
  return text;
}

Json Listing(std::string_view name, const std::vector<Json>& items) {
  return JsonWriter().BeginObject().Key(name).Array(items).EndObject().TakeJson();
}

Json DeletionResult() { return Json::FromTrustedText(R"({"deleted":true})"); }

}  // namespace sandlot
