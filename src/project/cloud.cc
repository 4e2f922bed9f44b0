#include "project/cloud.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/json_members.h"
#include "base/text.h"

namespace sandlot {
namespace {

std::unexpected<Error> NoCloud() {
  return Fail("this project has no cloud of its own; store one with PUT /v1/cloud",
              ErrorKind::kNotFound);
}

Result<std::vector<std::string>> ParseAwsIds(const JsonMembers& vpc, const std::string& name,
                                             std::string_view prefix, std::size_t most) {
  auto refusal = Invalid(
      fmt::format("{} must list 1 to {} ids that start with {}", vpc.PathOf(name), most, prefix));
  std::vector<std::string> ids;
  for (auto items = TRY(vpc.Optional(name, Json::Kind::kArray)).Items();
       const auto item = items.Next();) {
    const std::string& id = ids.emplace_back(item->value.String());
    if (ids.size() > most || !id.starts_with(prefix) || !IsPlainName(id, "-", 64)) return refusal;
  }
  if (ids.empty()) return refusal;
  return ids;
}

}  // namespace

Result<bool> NamesOwnCloud(std::string_view name, std::string_view where) {
  const std::string word = AsciiLower(name);
  if (word == kOwnCloud || word == kSharedCloud) return word == kOwnCloud;
  return Invalid(fmt::format(R"({} is {}; it must be "{}" or "{}")", where, Quoted(name),
                             kSharedCloud, kOwnCloud));
}

bool IsAwsRegion(std::string_view name) {
  // No digit before the last part: lambda.s3-us-west-2.amazonaws.com would be somebody's bucket.
  const std::size_t last = name.rfind('-');
  const std::string_view words = name.substr(0, last);
  const auto is_allowed = [](char c) { return c == '-' || (c >= 'a' && c <= 'z'); };
  return name.size() <= 32 && std::ranges::all_of(words, is_allowed) &&
         Split(words, '-').size() >= 2 && !name.contains("--") &&
         ParseNumber<unsigned>(name.substr(last + 1)).has_value();
}

Result<Cloud> Cloud::Parse(const Json& object) {
  const JsonMembers members = TRY(JsonMembers::Of(
      object, "", {"access_key_id", "secret_access_key", "region", "role", "vpc", "memory_mib"}));
  Cloud cloud;
  cloud.key_id = TRY(members.RequiredString("access_key_id"));
  cloud.secret = TRY(members.RequiredString("secret_access_key"));
  cloud.region = TRY(members.RequiredString("region"));
  cloud.role = TRY(members.OptionalString("role"));
  if (!IsPlainName(cloud.key_id, "_", 128))
    return Invalid("access_key_id has 1 to 128 letters, digits and _");
  if (!IsPlainName(cloud.secret, "+/=-_", 256))
    return Invalid("secret_access_key has 1 to 256 letters, digits and + / = - _");
  if (!IsAwsRegion(cloud.region)) return Invalid("region must be a name such as eu-west-1");
  if (!cloud.role.empty() && !(cloud.role.starts_with("arn:aws") && cloud.role.contains(":role/") &&
                               IsPlainName(cloud.role, ":/+=,.@_-", 2048)))
    return Invalid("role must be an ARN such as arn:aws:iam::123456789012:role/NAME");
  if (const Json json = TRY(members.Optional("vpc", Json::Kind::kObject));
      !json.is(Json::Kind::kNull)) {
    const JsonMembers vpc = TRY(JsonMembers::Of(json, "vpc", {"subnet_ids", "security_group_ids"}));
    cloud.subnets = TRY(ParseAwsIds(vpc, "subnet_ids", "subnet-", 16));
    cloud.security_groups = TRY(ParseAwsIds(vpc, "security_group_ids", "sg-", 5));
    if (cloud.role.empty()) return Invalid("vpc needs a role that may make network interfaces");
  }
  if (const Json memory = TRY(members.Optional("memory_mib", Json::Kind::kNumber));
      !memory.is(Json::Kind::kNull)) {
    cloud.memory.count = ParseNumber<std::uint64_t>(memory.text()).value_or(0);
    if (cloud.memory < MiB{128} || cloud.memory > MiB{10240})
      return Invalid("memory_mib must be a whole number from 128 to 10240");
  }
  return cloud;
}

JsonWriter& Cloud::WriteAllButSecret(JsonWriter& json) const {
  json.Member("access_key_id", key_id).Member("region", region);
  if (!role.empty()) json.Member("role", role);
  if (!subnets.empty()) {
    json.Key("vpc").BeginObject().Key("subnet_ids").Array(subnets);
    json.Key("security_group_ids").Array(security_groups).EndObject();
  }
  return memory == MiB() ? json : json.Member("memory_mib", memory.count);
}

Result<> Clouds::Put(const std::string& project, const Cloud& cloud) const {
  JsonWriter json;
  cloud.WriteAllButSecret(json.BeginObject()).Member("secret_access_key", cloud.secret);
  const std::string sealed = Seal(vault_.key(), "cloud/" + project, json.EndObject().Take());
  return database_.Execute(
      "INSERT INTO clouds VALUES (?, ?) ON CONFLICT (project) DO UPDATE SET sealed = "
      "excluded.sealed",
      {project, SqlBytes{sealed}});
}

Result<Cloud> Clouds::Get(const std::string& project) const {
  const SqlRows rows =
      TRY(database_.Query("SELECT sealed FROM clouds WHERE project = ?", {project}));
  if (rows.empty()) return NoCloud();
  std::optional<std::string> text = Unseal(vault_.key(), "cloud/" + project, rows[0][0]);
  if (text) return Cloud::Parse(Json::FromTrustedText(*std::move(text)));
  return Fail("this project's cloud is sealed under another key of the vault; store it again",
              ErrorKind::kConflict);
}

Result<> Clouds::Delete(const std::string& project) const {
  return database_.Transact("clouds", [&]() -> Result<> {
    if (TRY(database_.Query("DELETE FROM clouds WHERE project = ? RETURNING 1", {project})).empty())
      return NoCloud();
    return database_.Execute("UPDATE projects SET prefers_own_cloud = 0 WHERE name = ?", {project});
  });
}

Result<> Clouds::Prefer(const std::string& project, bool own) const {
  return database_.Transact("clouds", [&]() -> Result<> {
    TRY(Get(project));
    return database_.Execute("UPDATE projects SET prefers_own_cloud = ? WHERE name = ?",
                             {std::int64_t{own ? 1 : 0}, project});
  });
}

}  // namespace sandlot
