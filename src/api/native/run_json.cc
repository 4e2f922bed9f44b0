#include "api/native/run_json.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

using Kind = Json::Kind;

constexpr std::size_t kMaxFields = 10'000;

std::unexpected<Error> Invalid(std::string message) {
  return Fail(std::move(message), ErrorKind::kInvalidRequest);
}

std::unexpected<Error> Unsupported(std::string_view what) {
  return Fail(fmt::format("{} is not supported by this server", what), ErrorKind::kUnsupported);
}

std::string Quoted(std::string_view text) { return fmt::format("\"{}\"", Abbreviate(text, 100)); }

// An object whose members all have known names. A member that is null counts as left out.
class Members {
 public:
  static Result<Members> Of(const Json& object, std::string where,
                            std::initializer_list<std::string_view> known) {
    const std::string_view subject = where.empty() ? "the request" : std::string_view(where);
    if (!object.is(Kind::kObject)) {
      return Invalid(fmt::format("{} must be an object, not {}", subject, Describe(object.kind())));
    }
    Members members;
    for (auto items = object.Items(); auto item = items.Next();) {
      if (std::ranges::find(known, item->name) == known.end()) {
        return Invalid(fmt::format("{} has an unknown member {}; it takes {}", subject,
                                   Quoted(item->name), fmt::join(known, ", ")));
      }
      members.values_[item->name] = std::move(item->value);
    }
    members.prefix_ = where.empty() ? "" : std::move(where) + ".";
    return members;
  }

  std::optional<Json> Find(const std::string& name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  }

  Result<Json> Optional(const std::string& name, Kind kind) const {
    Json value = Find(name).value_or(Json());
    if (value.is(kind) || value.is(Kind::kNull)) return value;
    return Invalid(fmt::format("{}{} must be {}, not {}", prefix_, name, Describe(kind),
                               Describe(value.kind())));
  }

  Result<std::string> RequiredString(const std::string& name) const {
    const Json value = TRY(Optional(name, Kind::kString));
    if (value.is(Kind::kNull)) return Invalid(fmt::format("{}{} is missing", prefix_, name));
    return value.String();
  }

 private:
  std::string prefix_;
  std::map<std::string, Json> values_;
};

Result<Field> ParseField(const Json& json, const std::string& where, bool is_input) {
  const Members members =
      TRY(is_input ? Members::Of(json, where, {"name", "type", "default", "source"})
                   : Members::Of(json, where, {"name", "type"}));
  std::string name = TRY(members.RequiredString("name"));
  if (name.empty()) return Invalid(where + ".name is empty");
  const std::string type_name = TRY(members.RequiredString("type"));
  if (type_name == "file") return Unsupported("the type \"file\" of " + where);
  if (!members.Find("source").value_or(Json()).is(Kind::kNull)) {
    return Unsupported(where + ".source");
  }
  const std::optional<FieldType> type = ParseFieldType(type_name);
  if (!type) {
    return Invalid(fmt::format("{}.type is {}; it must be one of {}", where, Quoted(type_name),
                               FieldTypeNames()));
  }
  return Field{.name = std::move(name), .type = *type, .default_value = members.Find("default")};
}

Result<std::vector<Field>> ParseFields(const Members& request, const std::string& list) {
  const Json json = TRY(request.Optional(list, Kind::kArray));
  std::vector<Field> fields;
  std::set<std::string> names;
  for (auto items = json.Items(); const auto item = items.Next();) {
    if (fields.size() == kMaxFields) {
      return Fail(fmt::format("{} has more than {} fields", list, kMaxFields),
                  ErrorKind::kTooLarge);
    }
    const std::string where = fmt::format("{}[{}]", list, fields.size());
    Field field = TRY(ParseField(item->value, where, list == "input_fields"));
    if (!names.insert(field.name).second) {
      return Invalid(fmt::format("{} declares {} twice", list, Quoted(field.name)));
    }
    fields.push_back(std::move(field));
  }
  return fields;
}

Result<Language> ParseLanguage(const Members& request) {
  const std::string name = TRY(request.RequiredString("language"));
  for (const Language language : {Language::kPython, Language::kJavaScript}) {
    if (AsciiLower(name) == NameOf(language)) return language;
  }
  return Invalid(
      fmt::format(R"(language is {}; it must be "python" or "javascript")", Quoted(name)));
}

Result<> CheckNetwork(const Members& request) {
  const Json network = TRY(request.Optional("network", Kind::kString));
  if (network.is(Kind::kNull) || network.String() == "none") return {};
  if (network.String() == "public") return Unsupported("network \"public\"");
  return Invalid(
      fmt::format(R"(network is {}; it must be "none" or "public")", Quoted(network.String())));
}

Result<Json> ParseBody(std::string body, std::size_t max_depth) {
  constexpr std::size_t kEnvelopeDepth = 2;  // The request, and its inputs.
  Result<Json> json = Json::Parse(std::move(body), max_depth + kEnvelopeDepth);
  if (json) return json;
  if (json.error().kind == ErrorKind::kTooLarge) {
    return Invalid(
        fmt::format("a value is nested more than {} deep (limits.nesting_depth)", max_depth));
  }
  return Invalid("the body is not valid JSON: " + json.error().message);
}

void WriteFailure(JsonWriter& json, const RunFailure& failure) {
  json.BeginObject().Member("kind", NameOf(failure.kind)).Member("message", failure.message);
  if (failure.line) json.Member("line", *failure.line);
  if (!failure.traceback.empty()) json.Member("traceback", failure.traceback);
  if (!failure.fields.empty()) {
    json.Key("fields").BeginArray();
    for (const FieldProblem& problem : failure.fields) {
      json.BeginObject()
          .Member("name", problem.name)
          .Member("message", problem.message)
          .EndObject();
    }
    json.EndArray();
  }
  json.EndObject();
}

}  // namespace

Result<RunRequest> ParseRunRequest(std::string body, std::size_t max_depth) {
  const Json json = TRY(ParseBody(std::move(body), max_depth));
  const Members members =
      TRY(Members::Of(json, "",
                      {"language", "code", "inputs", "input_fields", "output_fields",
                       "timeout_seconds", "fail_on_stderr", "network"}));
  RunRequest request;
  request.language = TRY(ParseLanguage(members));
  request.code = TRY(members.RequiredString("code"));
  if (Json inputs = TRY(members.Optional("inputs", Kind::kObject)); !inputs.is(Kind::kNull)) {
    request.inputs = std::move(inputs);
  }
  request.input_fields = TRY(ParseFields(members, "input_fields"));
  request.output_fields = TRY(ParseFields(members, "output_fields"));
  if (const Json timeout = TRY(members.Optional("timeout_seconds", Kind::kNumber));
      !timeout.is(Kind::kNull)) {
    request.timeout = Seconds(ParseNumber<double>(timeout.text()).value_or(0));
  }
  request.fail_on_stderr = TRY(members.Optional("fail_on_stderr", Kind::kBoolean)).text() == "true";
  TRY(CheckNetwork(members));
  return request;
}

std::string WriteRunReport(const RunReport& report) {
  JsonWriter json;
  json.BeginObject().Member("id", report.id).Member("status", report.outcome ? "ok" : "error");
  if (report.outcome) {
    json.Member("outputs", *report.outcome).Key("files").BeginArray().EndArray();
  } else {
    WriteFailure(json.Key("error"), report.outcome.error());
  }
  json.Member("stdout", report.stdout_text)
      .Member("stderr", report.stderr_text)
      .Member("truncated", report.truncated);
  json.Key("usage")
      .BeginObject()
      .Member("wall_ms", report.usage.wall.count())
      .Member("cpu_ms", report.usage.cpu.count())
      .Member("peak_memory_bytes", report.usage.peak_memory_bytes)
      .EndObject();
  return json.EndObject().Take();
}

}  // namespace sandlot
