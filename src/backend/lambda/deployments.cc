#include "backend/lambda/deployments.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <pugixml.hpp>
#include <set>

#include "backend/lambda/function_zip.h"
#include "base/crypto.h"
#include "base/process.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr MiB kHandlersMemory{128};
constexpr MiB kMostFunctionMemory{10240};
constexpr Seconds kHandlersTime{10};
constexpr Seconds kLongestFunction{900};
constexpr Seconds kDeletionTime{10};
constexpr Seconds kRoleSpreadTime{30};

constexpr std::string_view kRoleName = "sandlot-runs";
constexpr std::string_view kTrustInLambda =
    R"({"Version":"2012-10-17","Statement":[{"Effect":"Allow",)"
    R"("Principal":{"Service":"lambda.amazonaws.com"},"Action":"sts:AssumeRole"}]})";

const std::string& RuntimeFor(const AwsOptions& options, Language language) {
  return language == Language::kPython ? options.python_runtime : options.node_runtime;
}

std::unexpected<Error> NotReady(const AwsOptions& options) {
  return Unavailable(fmt::format("the function is not ready after {:g} s (aws.start_seconds)",
                                 options.start_time.count()));
}

}  // namespace

Deployments::Deployments(const LambdaPlan& plan)
    : plan_(plan),
      client_(plan),
      packages_(::open((plan.image + "/node_modules").c_str(),
                       O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) {}

Deployments::~Deployments() {
  if (storage_ != nullptr || !plan_.shared) return;
  for (const auto& [name, function] : functions_) {
    if (!Delete({.cloud = *plan_.shared}, name)) return;
  }
}

Result<AwsCaller> Deployments::CallerFor(const std::string& project, bool is_on_own_cloud,
                                         int watched) const {
  if (!is_on_own_cloud && plan_.shared) return AwsCaller{*plan_.shared, false, watched};
  if (storage_ == nullptr) return Invalid("only a daemon can use a cloud that is in the vault");
  Result<Cloud> cloud = Clouds(storage_->database(), storage_->vault())
                            .Get(is_on_own_cloud ? project : plan_.shared_project);
  if (!Is(cloud, ErrorKind::kNotFound)) return AwsCaller{TRY(cloud), is_on_own_cloud, watched};
  return is_on_own_cloud ? Invalid(cloud.error().message)
                         : Unavailable("the project that backend_key names has stored no cloud");
}

auto Deployments::Find(const Cloud& cloud, const Job& job, const RunLimits& limits)
    -> Result<std::shared_ptr<Function>> {
  const MiB memory =
      cloud.memory != MiB()
          ? cloud.memory
          : std::min(MiB{limits.memory.count + kHandlersMemory.count}, kMostFunctionMemory);
  // The handler keeps each run's own time, so that one function serves them all.
  const Seconds timeout = std::min(
      Seconds(std::ceil(std::max(limits.max_timeout, job.timeout).count())) + kHandlersTime,
      kLongestFunction);
  if (job.timeout > timeout - kHandlersTime) {
    return Invalid(fmt::format("a run on Lambda has at most {:g} s",
                               (kLongestFunction - kHandlersTime).count()));
  }
  JsonWriter identity;
  cloud.WriteAllButSecret(identity.BeginObject()).Member("project", job.project);
  identity.Member("own", job.is_on_own_cloud).Member("code", DigestOfFunction(job));
  identity.Member("image", ToUtf8(plan_.image.substr(plan_.image.rfind('/') + 1)));
  identity.Member("runtime", RuntimeFor(plan_.options, job.language));
  identity.Member("memory", memory.count).Member("timeout", timeout.count()).EndObject();
  const std::string digest = Sha256Hex(identity.Take()).substr(0, 40);

  const std::lock_guard lock(mutex_);
  if (store_id_.empty())
    store_id_ = storage_ != nullptr ? TRY(StoreIdOf(storage_->database())) : RandomHex(6);
  const std::string name = fmt::format("sandlot-{}-{}", store_id_, digest);
  std::shared_ptr<Function>& function = functions_[name];
  if (!function) function = std::make_shared<Function>(name, memory, timeout);
  return function;
}

auto Deployments::Ensure(const AwsCaller& caller, const Job& job, const RunLimits& limits,
                         bool is_doubted) -> Result<std::shared_ptr<Function>> {
  std::shared_ptr<Function> function = TRY(Find(caller.cloud, job, limits));
  std::unique_lock turn(function->turn, std::defer_lock);
  for (const auto start = Clock::now(); !turn.try_lock_for(Milliseconds(100));) {
    if (IsHungUp(caller.watched) || Clock::now() - start > plan_.options.start_time)
      return NotReady(plan_.options);
  }
  if (is_doubted) function->is_ready = false;
  if (!function->is_ready || Now() - function->noted_at > plan_.options.idle_time / 10) {
    // Without its record a new function would never be removed; an old one only too soon.
    if (const Result<> noted = NoteUse(job, *function); !function->is_ready) TRY(noted);
  }
  if (!function->is_ready) TRY(AwaitActive(caller, job, *function));
  function->is_ready = true;
  return function;
}

Result<> Deployments::NoteUse(const Job& job, Function& function) const {
  function.noted_at = Now();
  if (storage_ == nullptr) return {};
  return storage_->database().Execute(
      "INSERT INTO deployments VALUES (?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET used_at = "
      "excluded.used_at",
      {function.name, job.project, std::int64_t{job.is_on_own_cloud ? 1 : 0}, function.noted_at});
}

Result<> Deployments::AwaitActive(const AwsCaller& caller, const Job& job,
                                  const Function& function) {
  bool is_created = false;
  for (Backoff backoff(caller.watched, plan_.options.start_time);;) {
    const AwsReply reply = client_.Send(caller, {.method = "GET", .path = function.Path()});
    if (reply.status == 404 && !std::exchange(is_created, true)) {
      TRY(Create(caller, job, function));
      continue;
    }
    if (!reply.is_success() && reply.status != 404)
      return std::unexpected(caller.ErrorOf("look up the function", reply));
    const Json found = Json::Parse(reply.body, 16).value_or(Json())["Configuration"];
    const std::string state = found["State"].String();
    if (state == "Failed") {
      std::ignore = Delete(caller, function.name);  // It never recovers.
      return Unavailable("Lambda could not set up the function: " +
                         Abbreviate(ToUtf8(found["StateReason"].String()), 500));
    }
    // Only an invocation wakes an inactive one.
    if ((state == "Active" || state == "Inactive") &&
        found["LastUpdateStatus"].String() != "InProgress")
      return {};
    if (!backoff.Wait()) return NotReady(plan_.options);
  }
}

Result<> Deployments::Create(const AwsCaller& caller, const Job& job, const Function& function) {
  const Cloud& cloud = caller.cloud;
  JsonWriter json;
  json.BeginObject().Member("FunctionName", function.name).Member("Handler", "handler.handle");
  json.Member("Role", cloud.role.empty() ? TRY(EnsureRole(caller)) : cloud.role);
  json.Member("Runtime", RuntimeFor(plan_.options, job.language));
  json.Member("Description", "Sandlot's runs of one piece of code");
  json.Member("MemorySize", function.memory.count);
  json.Member("Timeout", std::llround(function.timeout.count()));
  if (!cloud.subnets.empty()) {
    json.Key("VpcConfig").BeginObject().Key("SubnetIds").Array(cloud.subnets);
    json.Key("SecurityGroupIds").Array(cloud.security_groups).EndObject();
  }
  json.Key("Code").BeginObject().Member("ZipFile", Base64(TRY(ZipFunction(job, packages_.get()))));
  const AwsCall call{.path = std::string(kFunctions), .body = json.EndObject().EndObject().Take()};
  for (Backoff backoff(caller.watched, std::min(kRoleSpreadTime, plan_.options.start_time));;) {
    const AwsReply reply = client_.Send(caller, call);
    // Another replica has made it, or a try whose reply was lost.
    if (reply.is_success() || reply.status == 409) return {};
    // It takes some seconds until Lambda knows of a new role.
    if (!reply.message.contains("cannot be assumed") || !backoff.Wait())
      return std::unexpected(caller.ErrorOf("create the function", reply));
  }
}

// Code can read the role's credentials, so it has no permissions.
Result<std::string> Deployments::EnsureRole(const AwsCaller& caller) {
  const auto ask = [&](std::string_view action, const std::string& more = "") {
    const AwsCall call{
        .service = "iam",
        .path = "/",
        .body = fmt::format("Action={}&Version=2010-05-08&RoleName={}{}", action, kRoleName, more)};
    return client_.Send(caller, call);
  };
  AwsReply reply = ask("GetRole");
  if (reply.status == 404)
    reply = ask("CreateRole", "&AssumeRolePolicyDocument=" + PercentEncode(kTrustInLambda));
  if (reply.status == 409) reply = ask("GetRole");
  pugi::xml_document xml;
  xml.load_buffer(reply.body.data(), reply.body.size());
  const std::string arn = xml.select_node("/*/*/Role/Arn").node().child_value();
  if (reply.is_success() && !arn.empty()) return ToUtf8(arn);
  return std::unexpected(caller.ErrorOf(fmt::format("find or make the role {}", kRoleName), reply));
}

Result<> Deployments::Delete(const AwsCaller& caller, const std::string& name) {
  const AwsCall call{
      .method = "DELETE", .path = fmt::format("{}/{}", kFunctions, name), .timeout = kDeletionTime};
  const AwsReply reply = client_.Send(caller, call);
  if (reply.is_success() || reply.status == 404) return {};
  return std::unexpected(caller.ErrorOf("delete the function " + name, reply));
}

bool Deployments::ForgetUnlessHeld(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = functions_.find(name);
  if (found != functions_.end() && found->second.use_count() > 1) return false;
  functions_.erase(name);
  return true;
}

Result<> Deployments::RemoveUnused(int watched) {
  const WallTime oldest = Later(Now(), -plan_.options.idle_time);
  {
    // Also those that another replica has removed.
    const std::lock_guard lock(mutex_);
    std::erase_if(functions_, [oldest](const auto& entry) {
      return entry.second.use_count() == 1 && entry.second->noted_at < oldest;
    });
  }
  Database& database = storage_->database();
  const SqlRows rows = TRY(database.Query(
      "SELECT name, project, is_on_own_cloud, used_at FROM deployments WHERE used_at < ?",
      {oldest}));
  Result<> outcome;
  std::set<std::string> failing;  // By their project; the operator's account has none.
  for (const SqlRow& row : rows) {
    const bool is_own = row.Integer(2) != 0;
    const std::string account = is_own ? row[1] : "";
    const bool has_key = is_own || plan_.shared || !plan_.shared_project.empty();
    if (!has_key || IsHungUp(watched) || failing.contains(account) || !ForgetUnlessHeld(row[0]))
      continue;
    const Result<AwsCaller> caller = CallerFor(row[1], is_own, watched);
    const Result<> deleted = caller ? Delete(*caller, row[0]) : std::unexpected(caller.error());
    // A project that has taken its key away has to do it itself.
    if (deleted || Is(caller, ErrorKind::kInvalidRequest)) {
      TRY(database.Execute("DELETE FROM deployments WHERE name = ? AND used_at = ?",
                           {row[0], row.Time(3)}));
    } else {
      failing.insert(account);
      outcome = deleted;
    }
  }
  return outcome;
}

Result<> Deployments::RemoveAllOf(const std::string& project) {
  const AwsCaller caller = TRY(CallerFor(project, true, -1));
  Database& database = storage_->database();
  const SqlRows rows = TRY(database.Query(
      "SELECT name FROM deployments WHERE project = ? AND is_on_own_cloud = 1", {project}));
  for (const SqlRow& row : rows) {
    if (!ForgetUnlessHeld(row[0])) continue;
    TRY(Delete(caller, row[0]));
    TRY(database.Execute("DELETE FROM deployments WHERE name = ?", {row[0]}));
  }
  return {};
}

}  // namespace sandlot
