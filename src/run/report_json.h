// A run's report as the native API gives it and the history keeps it; see docs/api.md.
#pragma once

#include "base/json_writer.h"
#include "run/run.h"

namespace sandlot {

// Each writes members into an object that has been begun.
void WriteUsage(JsonWriter& json, const Usage& usage);
void WriteFiles(JsonWriter& json, const std::vector<PlacedFile>& files);
void WriteTraces(JsonWriter& json, const RunReport& report);  // The error, console and network.
void WriteReport(JsonWriter& json, const RunReport& report);  // All of it.

}  // namespace sandlot
