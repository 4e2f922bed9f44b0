#include "run/report_json.h"

namespace sandlot {
namespace {

void WriteFailure(JsonWriter& json, const RunFailure& failure) {
  json.BeginObject().Member("kind", failure.KindName()).Member("message", failure.message);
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

void WriteUsage(JsonWriter& json, const Usage& usage) {
  json.Key("usage")
      .BeginObject()
      .Member("wall_ms", usage.wall.count())
      .Member("cpu_ms", usage.cpu.count())
      .Member("peak_memory_bytes", usage.peak_memory_bytes)
      .EndObject();
}

void WriteFiles(JsonWriter& json, const std::vector<PlacedFile>& files) {
  json.Key("files").BeginArray();
  for (const PlacedFile& placed : files) {
    WriteFileReference(json.BeginObject(), placed.file).Member("path", placed.path).EndObject();
  }
  json.EndArray();
}

void WriteTraces(JsonWriter& json, const RunReport& report) {
  if (!report.outcome) WriteFailure(json.Key("error"), report.outcome.error());
  json.Member("stdout", report.stdout_text)
      .Member("stderr", report.stderr_text)
      .Member("truncated", report.truncated);
  if (const auto& network = report.network) {
    json.Key("network").BeginObject();
    json.Member("requests", network->requests).Member("bytes", network->bytes);
    json.Key("refusals").Array(network->refusals).EndObject();
  }
}

void WriteReport(JsonWriter& json, const RunReport& report) {
  json.Member("id", report.id).Member("status", report.outcome ? "ok" : "error");
  if (report.outcome) WriteFiles(json.Member("outputs", *report.outcome), report.files);
  WriteTraces(json, report);
  WriteUsage(json, report.usage);
}

}  // namespace sandlot
