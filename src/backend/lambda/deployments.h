// The functions on Lambda. A function's name is a digest of all that it depends on, the project
// included, so none is ever changed and none serves two projects. Any thread may call; calls block.
#pragma once

#include <map>

#include "backend/lambda/aws_client.h"

namespace sandlot {

class Deployments {
 public:
  struct Function {
    std::string Path() const { return std::string(kFunctions) + "/" + name; }

    std::string name;
    MiB memory;
    Seconds timeout{};
    std::timed_mutex turn;  // For the rest.
    bool is_ready = false;
    WallTime noted_at;
  };

  explicit Deployments(const LambdaPlan& plan);
  ~Deployments();

  void UseStorage(Storage& storage) { storage_ = &storage; }  // Before any other call.

  Result<AwsCaller> CallerFor(const std::string& project, bool is_on_own_cloud, int watched) const;

  // Deploys it if need be, and waits until it can be invoked. It is not removed while it is held.
  Result<std::shared_ptr<Function>> Ensure(const AwsCaller& caller, const Job& job,
                                           const RunLimits& limits, bool is_doubted);

  Result<> RemoveUnused(int watched);
  Result<> RemoveAllOf(const std::string& project);  // From its own cloud.

  AwsClient& client() { return client_; }

 private:
  Result<std::shared_ptr<Function>> Find(const Cloud& cloud, const Job& job,
                                         const RunLimits& limits);
  Result<> NoteUse(const Job& job, Function& function) const;
  Result<> AwaitActive(const AwsCaller& caller, const Job& job, const Function& function);
  Result<> Create(const AwsCaller& caller, const Job& job, const Function& function);
  Result<std::string> EnsureRole(const AwsCaller& caller);
  Result<> Delete(const AwsCaller& caller, const std::string& name);
  bool ForgetUnlessHeld(const std::string& name);

  const LambdaPlan& plan_;
  AwsClient client_;
  UniqueFd packages_;
  Storage* storage_ = nullptr;
  std::mutex mutex_;  // For the next two.
  std::string store_id_;
  std::map<std::string, std::shared_ptr<Function>> functions_;
};

}  // namespace sandlot
