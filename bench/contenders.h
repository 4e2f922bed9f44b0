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

Result<> CheckTotal(const Json& outputs, long n, std::string_view reply);

// It takes the inputs as one more argument, and prints the outputs.
std::vector<std::string> InterpreterCommand(const Workload& workload, const std::string& image);

// The body for /v1/runs.
std::string RequestFor(const Workload& workload, long n);

// Over one kept-alive HTTP connection.
Client SandlotClient(const Workload& workload, unsigned short port);

// The image's own interpreter, as a new process with no sandbox but a chroot.
Client SpawnClient(const Workload& workload, const std::string& image);

Client BubblewrapClient(const Workload& workload, const std::string& image);
Client RuncClient(const Workload& workload, const std::string& image, const std::string& scratch);

// A daemon with Docker as its back end must have put the image there.
Result<Client> DockerClient(const Workload& workload, const std::string& image);

// runc's own default container, with the image as its read-only root.
class RuncBundle {
 public:
  static Result<RuncBundle> Make(const std::string& image, const std::string& scratch);

  // Gives what the command printed.
  Result<std::string> Run(const std::vector<std::string>& command) const;

 private:
  std::string name_;
  std::string directory_;
  std::string image_;
  Json usual_;
};

}  // namespace sandlot::bench
