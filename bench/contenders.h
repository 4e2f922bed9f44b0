// The ways of running a workload that are compared.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/json.h"
#include "workloads.h"

namespace sandlot::bench {

// Runs the workload once for `n`, and fails unless the answer is right. For one thread only.
using Client = std::function<Result<>(long n)>;

// Of a new process. An empty `root` leaves the root as it is.
Result<std::string> OutputOf(const std::vector<std::string>& command, const std::string& root = "");

// Over one kept-alive HTTP connection.
Result<> CheckTotal(const Json& outputs, long n, std::string_view reply);

// It takes the inputs as one more argument, and prints the outputs.
std::vector<std::string> InterpreterCommand(const Workload& workload, const std::string& image);

Client SandlotClient(const Workload& workload, unsigned short port);

// The image's own interpreter, as a new process with no sandbox but a chroot.
Client SpawnClient(const Workload& workload, const std::string& image);

// The same command, as the arguments of `wrapper`.
Client WrappedClient(const Workload& workload, const std::string& image,
                     std::vector<std::string> wrapper);

Client BubblewrapClient(const Workload& workload, const std::string& image);

}  // namespace sandlot::bench
