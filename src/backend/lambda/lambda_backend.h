// Runs on AWS Lambda, in the operator's account or in a project's own. A job's code is deployed as
// a function and invoked at most once: only a call that cannot have started it is repeated.
#pragma once

#include <optional>

#include "backend/lambda/options.h"
#include "backend/run_backend.h"
#include "project/cloud.h"
#include "project/storage.h"

namespace sandlot {

inline constexpr std::string_view kWhyLambdaRefusesRuns =
    "Lambda can neither keep code off the network nor filter its connections, so it takes only "
    "runs with \"network\": \"public\", and those only with no VPC and no rules in the section "
    "network, unless the operator sets aws.accept_open_network";

struct LambdaPlan {
  Result<> ReadEnvironment();  // The variables by which AWS's SDKs find their servers.
  Result<> ChooseSharedAccount(const std::string& key);

  AwsOptions options;
  RunLimits limits;
  std::string image;              // Its npm packages are deployed.
  bool is_public_enough = false;  // Whether the policy for "public" is what Lambda gives anyway.
  std::string lambda_url;         // These two are empty for AWS's own.
  std::string iam_url;
  std::string authorities;
  std::optional<Cloud> shared;  // The operator's account,
  std::string shared_project;   // or the project whose cloud stands for it.
};

class Deployments;

class LambdaBackend final : public RunBackend {
 public:
  // Needs the privileges to open the image.
  LambdaBackend(EventLoop& loop, LambdaPlan plan, std::uint64_t most_runs);
  ~LambdaBackend() override;

  // For as long as the operation lasts, functions are on record there, and unused ones are removed.
  // A back end that never had a storage removes its functions when it is destroyed.
  std::unique_ptr<Operation> KeepRecordsIn(Storage& storage);

  std::unique_ptr<RunningJob> Start(Job job, Done done) override;
  bool is_hosted() const override { return true; }

  // Blocks. Removes what it can from the project's own cloud, whose key is about to be forgotten.
  void Vacate(const std::string& project);

  Workers& chores() { return chores_; }  // For what waits on AWS, and must not hold up runs.

 private:
  class Run;
  class Sweeper;

  EventLoop& loop_;
  LambdaPlan plan_;
  std::unique_ptr<Deployments> deployments_;
  Workers workers_;  // These two are last, since their work uses the rest.
  Workers chores_;
};

}  // namespace sandlot
