// What the handlers in guest/lambda take and give. Code can subvert its handler, so all that comes
// back is the guest's word.
#pragma once

#include "backend/lambda/aws_client.h"

namespace sandlot {

// Reads the job's input files. Fails if it is more than Lambda takes.
Result<std::string> EventFor(const Job& job, const RunLimits& limits);

struct LambdaAnswer {
  AwsReply reply;  // A success, or the function's error.
  Milliseconds elapsed{};
  MiB memory;  // The function's.
  bool is_memory_the_projects = false;
};

// Tells the job's listener of the console and the files.
Result<Execution> ReadAnswer(const LambdaAnswer& answer, const Job& job, const RunLimits& limits);

}  // namespace sandlot
