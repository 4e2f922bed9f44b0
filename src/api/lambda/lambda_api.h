// The parts of AWS Lambda and IAM that deploy and call a function; see docs/lambda.md.
#pragma once

#include "api/lambda/signed_door.h"
#include "function/functions.h"
#include "run/run_service.h"

namespace sandlot {

inline constexpr std::string_view kFunctionsPath = "/2015-03-31/functions";

// The settings in the section `lambda`.
struct LambdaOptions {
  Seconds timeout{15};  // These two cap a function's own.
  MiB memory{10240};
  MiB unpacked{2048};
};

// Each group of routes is in the source file of its name. All must outlive the router.
void AddFunctionRoutes(SignedDoor& door, Functions& functions);
void AddInvokeRoute(SignedDoor& door, Functions& functions, RunService& runs,
                    const LambdaOptions& options);
void AddIamRoute(SignedDoor& door);

}  // namespace sandlot
