#include "context/cell.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

using Kind = Json::Kind;
using Type = CellResult::Type;

constexpr std::size_t kDeepestReport = 40;
constexpr std::size_t kMostResults = 64;
constexpr std::size_t kLongestRemark = 500;
constexpr std::array<std::string_view, 3> kTypeNames{"text", "table", "image"};
constexpr std::array<std::string_view, 5> kErrorKinds{"syntax", "exception", "memory", "killed",
                                                      "crash"};

std::string TextIn(const Json& value) { return ToUtf8(value.String()); }

std::uint64_t CountIn(const Json& value) {
  return ParseNumber<std::uint64_t>(value.text()).value_or(0);
}

CellOutput ReadOutput(const Json& json) {
  CellOutput output{.text = TextIn(json["text"]),
                    .bytes = CountIn(json["bytes"]),
                    .file = Abbreviate(TextIn(json["file"]), kLongestRemark)};
  const std::uint64_t left_out = CountIn(json["left_out"]);
  const std::uint64_t logged = CountIn(json["logged"]);
  output.is_cut = left_out > 0;
  if (!output.is_cut) return output;
  const std::string which =
      logged == output.bytes ? "all the output is" : fmt::format("the first {} are", logged);
  output.text.insert(0, fmt::format("[{} earlier bytes left out; {}]\n", left_out,
                                    logged == 0 ? "they could not be saved"
                                                : fmt::format("{} in {}", which, output.file)));
  return output;
}

// A client may refuse a whole answer for one bad picture.
bool IsPngInBase64(std::string_view text) {
  if (text.size() % 4 != 0 || !text.starts_with("iVBORw0KGg")) return false;
  for (int i = 0; i < 2 && text.ends_with('='); ++i) text.remove_suffix(1);
  return IsPlainName(text, "+/", text.size());
}

std::optional<CellResult> ReadResult(const Json& json) {
  const std::string type = json["type"].String();
  if (type == "image") {
    std::string data = json["data"].String();
    if (!IsPngInBase64(data)) return std::nullopt;
    return CellResult{.type = Type::kImage, .text = std::move(data)};
  }
  CellResult result{.type = type == "table" ? Type::kTable : Type::kText,
                    .text = TextIn(json["text"])};
  JsonWriter members;
  members.BeginObject();
  if (result.type == Type::kTable) {
    for (const char* name : {"columns", "index", "rows"}) {
      const Json list = json[name];
      if (!list.is(Kind::kArray)) return std::nullopt;
      members.Member(name, list);
    }
    for (const char* name : {"total_rows", "total_columns"})
      members.Member(name, CountIn(json[name]));
  } else if (const Json value = json["json"]; !value.is(Kind::kNull)) {
    members.Member("json", value);
  }
  result.members = members.EndObject().TakeJson();
  return result;
}

std::optional<CellError> ReadError(const Json& json) {
  if (!json.is(Kind::kObject)) return std::nullopt;
  const std::string kind = json["kind"].String();
  return CellError{.kind = std::ranges::count(kErrorKinds, kind) > 0 ? kind : "exception",
                   .message = TextIn(json["message"]),
                   .traceback = TextIn(json["traceback"]),
                   .line = CountIn(json["line"])};
}

void WriteOutput(JsonWriter& json, const std::string& name, const CellOutput& output) {
  json.Member(name, output.text).Member(name + "_bytes", output.bytes);
  if (!output.file.empty()) json.Member(name + "_file", output.file);
}

}  // namespace

CellReport ReadCellReport(std::string text, const Json& command, Seconds timeout) {
  const Json json = Json::Parse(std::move(text), kDeepestReport).value_or(Json());
  CellReport report{.out = ReadOutput(json["stdout"]),
                    .err = ReadOutput(json["stderr"]),
                    .error = ReadError(json["error"]),
                    .wall_time = Milliseconds(std::clamp(
                        ParseNumber<double>(command["wall_ms"].text()).value_or(0), 0.0, 1e12)),
                    .number = CountIn(json["cells"]),
                    .restarted = Abbreviate(TextIn(json["restarted"]), kLongestRemark),
                    .is_lost = json["lost"].text() != "false"};
  for (auto items = json["results"].Items(); auto item = items.Next();) {
    if (report.results.size() == kMostResults) break;
    if (auto result = ReadResult(item->value)) report.results.push_back(*std::move(result));
  }
  const bool has_timed_out = json["timed_out"].text() == "true";
  if (!report.is_lost && !has_timed_out) return report;

  CellError error = report.error.value_or(CellError{"crash", "its processes were killed"});
  if (has_timed_out) {
    error.kind = "timeout";
    error.message = fmt::format("the code ran for more than {:g} s and {}", timeout.count(),
                                report.is_lost ? "could not be interrupted" : "was interrupted");
  } else if (error.kind == "crash" && command["error"]["kind"].String() == "memory") {
    error.kind = "memory";
    error.message = Abbreviate(TextIn(command["error"]["message"]), kLongestRemark);
  }
  error.message += report.is_lost ? "; the context has ended, and its variables are lost"
                                  : "; the context keeps its variables";
  report.error = std::move(error);
  return report;
}

std::string CellReport::ToJson() const {
  JsonWriter json;
  json.BeginObject().Member("status", error ? "error" : "ok");
  WriteOutput(json, "stdout", out);
  WriteOutput(json, "stderr", err);
  json.Member("truncated", out.is_cut || err.is_cut).Key("results").BeginArray();
  for (const CellResult& result : results) {
    json.BeginObject().Member("type", kTypeNames.at(std::to_underlying(result.type)));
    if (result.type == Type::kImage) json.Member("mime_type", "image/png");
    json.Member(result.type == Type::kImage ? "data" : "text", result.text);
    json.Splice(result.members).EndObject();
  }
  json.EndArray();
  if (error) {
    json.Key("error").BeginObject().Member("kind", error->kind).Member("message", error->message);
    if (error->line > 0) json.Member("line", error->line);
    if (!error->traceback.empty()) json.Member("traceback", error->traceback);
    json.EndObject();
  }
  json.Member("wall_ms", wall_time.count()).Key("context").BeginObject();
  json.Member("cells", number).Member("lost", is_lost);
  if (!restarted.empty()) json.Member("restarted", restarted);
  return json.EndObject().EndObject().Take();
}

}  // namespace sandlot
