// Where a cluster is, and who we are there: from a kubeconfig, or else the pod's service account.
#pragma once

#include <mutex>

#include "backend/kubernetes/kubernetes.h"
#include "base/wall_time.h"
#include "http/client.h"

namespace sandlot {

class KubeAccess {
 public:
  Result<> Load(const KubernetesOptions& options);

  // Empty if a certificate says who we are. `refused` is one that the cluster has just turned down.
  // Any thread may call.
  Result<std::string> Token(std::string_view refused = {});

  std::string url;
  std::string name_space;
  ClientTransport transport;

 private:
  Result<> LoadFiles(const std::string& paths, std::string context);
  Result<> LoadServiceAccount();
  Result<> RunPlugin();

  std::mutex mutex_;
  std::string token_;
  std::string token_file_;  // Read each time, since it is rotated.
  Names plugin_;
  WallTime expiry_;
};

}  // namespace sandlot
