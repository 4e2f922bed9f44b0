// What the pods of runs and of workspaces have in common.
#pragma once

#include "backend/kubernetes/kube_api.h"
#include "base/json_writer.h"

namespace sandlot {

struct PodPlan {
  std::string name;
  std::string image;     // Its path.
  std::string_view job;  // The agent's argument.
  Ownership::Labels labels;
  SlotLimits limits;
  MiB root_layer;  // With none, the root is read-only.
  Json volumes;    // These two as Kubernetes has them.
  Json mounts;
  std::string claim;  // Of the volume that holds /workspace, if any.
};

class Pods {
 public:
  Pods(KubernetesOptions options, std::string served_image)
      : options_(std::move(options)), served_image_(std::move(served_image)) {}

  // No pod is made before the policy that cuts it off.
  Result<> Prepare();

  KubeApi Api() { return KubeApi(access_); }

  // As the engines' Host. It fails with kConflict if the pod exists.
  Result<Epitaph> Host(const PodPlan& plan, int daemon, const std::function<void()>& on_up);

  // Returns when its processes have ended.
  Result<> RemoveAndWait(const std::string& name);

  static std::string Selector(const Ownership::Labels& labels);
  const KubernetesOptions& options() const { return options_; }

 private:
  Result<std::string> ReferenceOf(const std::string& image);
  Result<> AwaitStart(KubeApi& api, const std::string& name, int daemon) const;

  KubernetesOptions options_;
  std::string served_image_;
  KubeAccess access_;
  std::mutex mutex_;
  std::map<std::string, std::string> references_;  // By an image's path.
};

// With `reference` for the name of the plan's image.
Result<std::string> PodManifest(const KubernetesOptions& options, const PodPlan& plan,
                                const std::string& reference);

}  // namespace sandlot
