#include "run/run_record.h"

#include "run/report_json.h"

namespace sandlot {

RunRecord RunRecord::Begin(const std::string& id, const RunRequest& request, WallTime created_at) {
  JsonWriter summary;
  summary.BeginObject().Member("created_at", FormatTime(created_at));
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
  WriteTraces(json.BeginObject(), report);
  std::vector<std::string_view> omitted;
  const auto write_value = [&](std::string_view name, const Json& value, bool is_needed) {
    // Without its preparation, there is no telling what must be masked.
    const bool is_wanted = options.enabled && options.values && prepared != nullptr &&
                           value.text().size() <= options.value_kib << 10U;
    if (is_wanted || is_needed) {
      json.Member(name, prepared->masker.Mask(value));
    } else {
      omitted.push_back(name);
    }
  };
  write_value("code", Json::FromString(request.code), false);
  write_value("inputs", prepared != nullptr ? prepared->inputs : Json(), false);
  if (report.outcome) {
    // The history is the only way that an asynchronous run's result has to its caller.
    write_value("outputs", *report.outcome, request.is_asynchronous);
    JsonWriter files;
    WriteFiles(files.BeginObject(), report.files);
    write_value("files", files.EndObject().TakeJson()["files"], true);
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
