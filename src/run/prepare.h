// Gathers what a run needs before it starts: its inputs' values, its files and its secrets.
#pragma once

#include "project/masker.h"
#include "project/storage.h"
#include "run/run.h"

namespace sandlot {

struct PreparedRun {
  Json inputs;        // As the history shows them, with file references.
  Json guest_inputs;  // With paths in their place.
  std::vector<PlacedFile> files;
  Blobs::Opener open_file;  // By its id.
  Secrets secrets;
  Masker masker;
  std::vector<FieldProblem> problems;  // With any, the code must not run.
};

// If not, Prepare does not block.
bool NeedsStorage(const RunRequest& request);

// `values` has what the fields' sources refer to.
Result<PreparedRun> Prepare(const RunRequest& request, const RunLimits& limits,
                            const Storage& storage, ValueFinder& values);

void ExpectSources(const RunRequest& request, ValueFinder& values);
ValueFinder StoredValues(const Storage& storage, ExecutionKey execution);

}  // namespace sandlot
