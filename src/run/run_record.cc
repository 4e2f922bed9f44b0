#include "run/run_record.h"

#include <ranges>

#include "base/text.h"
#include "project/cloud.h"
#include "run/report_json.h"

namespace sandlot {
namespace {

std::vector<PlacedFile> Masked(const Masker& masker, std::vector<PlacedFile> files) {
  for (auto& [file, path] : files) {
    file.name = masker.Mask(file.name);
    path = masker.Mask(path);
  }
  return files;
}

// A short secret may be part of a file's id or URL, which must go on working.
Json Masked(const Masker& masker, const Json& fields, const std::vector<PlacedFile>& files) {
  if (masker.empty() || files.empty()) return masker.Mask(fields);
  std::map<std::string, Json, std::less<>> references;
  for (StoredFile file : files | std::views::transform(&PlacedFile::file)) {
    Json& shown = references[std::string(FileReference(file).text())];
    file.name = masker.Mask(file.name);
    shown = FileReference(file);
  }
  JsonWriter json;
  json.BeginObject();
  for (auto members = fields.Items(); const auto member = members.Next();) {
    const auto reference = references.find(member->value.text());
    json.Member(masker.Mask(member->name),
                reference != references.end() ? reference->second : masker.Mask(member->value));
  }
  return json.EndObject().TakeJson();
}

Masker MaskerOf(Secrets environment) {
  std::erase_if(environment,
                [](const auto& entry) { return entry.second.size() < kShortestTelltale; });
  return environment.empty() ? Masker() : Masker(environment);
}

// A convention's caller gets the console whole and unmasked, and the history does not.
RunReport TracesToKeep(const RunReport& report, const Masker& masker, bool has_stdout) {
  const std::size_t most = RunLimits().console_characters;
  RunReport kept{
      .outcome = report.outcome, .truncated = report.truncated, .network = report.network};
  if (!kept.outcome) MaskFailure(masker, kept.outcome.error());
  const auto cut = [&](const std::string& text) {
    const std::string masked = masker.Mask(text);
    const std::string_view front = FirstCharacters(masked, most);
    kept.truncated = kept.truncated || front.size() < masked.size();
    return std::string(front);
  };
  if (has_stdout) kept.stdout_text = cut(report.stdout_text);
  kept.stderr_text = cut(report.stderr_text);
  return kept;
}

void WriteFields(JsonWriter& json, std::string_view name, const std::vector<Field>& fields,
                 const Masker& masker) {
  if (fields.empty()) return;
  json.Key(name).BeginArray();
  for (const Field& field : fields) {
    json.BeginObject().Member("name", masker.Mask(field.name));
    json.Member("type", NameOf(field.type));
    if (field.default_value && field.default_value->is(Json::Kind::kNull))
      json.Member("default", Json());
    json.EndObject();
  }
  json.EndArray();
}

// What it takes, besides the code and its inputs, to run it again. Sources and defaults have gone
// into those inputs, but a default of null is also what makes a field optional.
Json RestOfRequest(const RunRequest& request, const Masker& masker) {
  JsonWriter json;
  WriteFields(json.BeginObject(), "input_fields", request.input_fields, masker);
  WriteFields(json, "output_fields", request.output_fields, masker);
  if (request.timeout) json.Member("timeout_seconds", request.timeout->count());
  json.Member("fail_on_stderr", request.fail_on_stderr);
  json.Member("network", request.has_network ? "public" : "none");
  return json.Key("secrets").Array(request.secrets).EndObject().TakeJson();
}

}  // namespace

RunRecord RunRecord::Begin(const std::string& id, const RunRequest& request, WallTime created_at) {
  JsonWriter summary;
  summary.BeginObject().Member("created_at", FormatTime(created_at));
  if (request.convention) summary.Member("via", request.convention->label);
  if (request.IsOnOwnCloud()) summary.Member("cloud", kOwnCloud);
  if (request.attempt > 1) summary.Member("attempt", request.attempt);
  return {.id = id,
          .project = request.project.name,
          .language = std::string(NameOf(request.language)),
          .execution = request.execution_id,
          .node = request.node_id,
          .summary = summary.EndObject().TakeJson()};
}

void RunRecord::Complete(const RunRequest& request, const PreparedRun* prepared,
                         const RunReport& report, const HistoryOptions& options) {
  status = report.outcome ? "ok" : "error";
  if (!report.outcome) error_kind = report.outcome.error().KindName();
  JsonWriter json;
  WriteUsage(json.BeginObject().Splice(summary).Member("finished_at", FormatTime(Now())),
             report.usage);
  summary = json.EndObject().TakeJson();

  json = {};
  const Masker of_environment = MaskerOf(request.environment);
  if (const auto& convention = request.convention) {
    WriteTraces(json.BeginObject(),
                TracesToKeep(report, of_environment, options.values || !convention->prints_result));
  } else {
    WriteTraces(json.BeginObject(), report);
  }
  std::vector<std::string_view> omitted;
  const auto fits = [&](std::size_t size) {
    return options.enabled && options.values && size <= options.value_kib << 10U;
  };
  const auto is_kept = [&](std::string_view name, std::size_t size) {
    if (!fits(size)) omitted.push_back(name);
    return fits(size);
  };
  // Without its preparation, there is no telling what must be masked.
  if (prepared == nullptr) {
    omitted = {"code", "inputs"};
  } else {
    const Masker& masker = request.convention ? of_environment : prepared->masker;
    if (is_kept("code", request.code.size())) json.Member("code", masker.Mask(request.code));
    if (is_kept("inputs", prepared->inputs.text().size())) {
      json.Member("inputs", Masked(masker, prepared->inputs, prepared->files));
    }
    if (!request.convention) {
      const Json rest = RestOfRequest(request, masker);
      if (fits(rest.text().size())) json.Member("request", rest);
    }
    // The history is the only way that an asynchronous run's result has to its caller.
    if (report.outcome &&
        (request.is_asynchronous || is_kept("outputs", report.outcome->text().size()))) {
      json.Member("outputs", Masked(masker, *report.outcome, report.output_files));
    }
    if (report.outcome) WriteFiles(json, Masked(masker, report.files));
  }
  if (!omitted.empty()) json.Key("omitted").Array(omitted);
  details = json.EndObject().TakeJson();
}

std::size_t RunRecord::Size() const {
  constexpr std::size_t kRowAndIndexes = 200;
  return kRowAndIndexes + (2 * (project.size() + execution.size())) + node.size() +
         summary.text().size() + details.text().size();
}

void RunRecord::WriteSummary(JsonWriter& json) const {
  json.Member("id", id).Member("status", status).Member("language", language);
  if (!error_kind.empty()) json.Member("error_kind", error_kind);
  if (!execution.empty()) json.Member("execution_id", execution);
  if (!node.empty()) json.Member("node_id", node);
  json.Splice(summary);
}

std::string RunRecord::WithDetails() const {
  JsonWriter json;
  WriteSummary(json.BeginObject());
  return json.Splice(details).EndObject().Take();
}

}  // namespace sandlot
