// What is deployed: a handler, the runner, the job's code, and the image's npm packages that the
// code names, with those that they depend on.
#pragma once

#include "backend/run_backend.h"
#include "base/embedded_file.h"

namespace sandlot {

std::vector<EmbeddedFile> LambdaFiles();  // The handlers, and what stands in for the native shims.

// Changes with the zip, for as long as the image does not.
std::string DigestOfFunction(const Job& job);

// `packages` is the image's node_modules, or -1. Blocks.
Result<std::string> ZipFunction(const Job& job, int packages);

}  // namespace sandlot
