#include "api/native/run_json.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "base/json_members.h"
#include "base/text.h"
#include "project/cloud.h"
#include "run/report_json.h"

namespace sandlot {
namespace {

using Kind = Json::Kind;

constexpr std::size_t kMaxFields = 10'000;
constexpr double kMaxRetries = 10;
constexpr double kMaxRetryDelaySeconds = 60;

// Those that a run and a flow's node have in common, and `others`.
std::vector<std::string_view> RunMembersAnd(std::vector<std::string_view> others) {
  others.insert(others.begin(),
                {"language", "code", "inputs", "input_fields", "output_fields", "timeout_seconds",
                 "fail_on_stderr", "network", "secrets", "cloud"});
  return others;
}

Result<Field> ParseField(const Json& json, const std::string& where, bool is_input) {
  const JsonMembers members =
      TRY(is_input ? JsonMembers::Of(json, where, {"name", "type", "default", "source"})
                   : JsonMembers::Of(json, where, {"name", "type"}));
  std::string name = TRY(members.RequiredString("name"));
  if (name.empty()) return Invalid(where + ".name is empty");
  const std::string type_name = TRY(members.RequiredString("type"));
  const std::optional<FieldType> type = ParseFieldType(type_name);
  if (!type) {
    return Invalid(fmt::format("{}.type is {}; it must be one of {}", where, Quoted(type_name),
                               FieldTypeNames()));
  }
  Field field{.name = std::move(name), .type = *type, .default_value = members.Find("default")};
  if (const std::string text = TRY(members.OptionalString("source")); !text.empty()) {
    Result<Source> source = Source::Parse(text);
    if (!source) return Invalid(fmt::format("{}.source: {}", where, source.error().message));
    field.source = *std::move(source);
  }
  return field;
}

Result<std::vector<Field>> ParseFields(const JsonMembers& request, const std::string& list) {
  const Json json = TRY(request.Optional(list, Kind::kArray));
  const std::string path = request.PathOf(list);
  std::vector<Field> fields;
  std::set<std::string> names;
  for (auto items = json.Items(); const auto item = items.Next();) {
    if (fields.size() == kMaxFields) {
      return Fail(fmt::format("{} has more than {} fields", path, kMaxFields),
                  ErrorKind::kTooLarge);
    }
    const std::string where = fmt::format("{}[{}]", path, fields.size());
    Field field = TRY(ParseField(item->value, where, list == "input_fields"));
    if (!names.insert(field.name).second) {
      return Invalid(fmt::format("{} declares {} twice", path, Quoted(field.name)));
    }
    fields.push_back(std::move(field));
  }
  return fields;
}

Result<Language> ParseLanguage(const JsonMembers& request) {
  const std::string name = TRY(request.RequiredString("language"));
  for (const Language language : {Language::kPython, Language::kJavaScript}) {
    if (AsciiLower(name) == NameOf(language)) return language;
  }
  return Invalid(fmt::format(R"({} is {}; it must be "python" or "javascript")",
                             request.PathOf("language"), Quoted(name)));
}

Result<bool> ParseNetwork(const JsonMembers& request) {
  const Json network = TRY(request.Optional("network", Kind::kString));
  const std::string name = network.is(Kind::kNull) ? "none" : AsciiLower(network.String());
  if (name == "none" || name == "public") return name == "public";
  return Invalid(fmt::format(R"({} is {}; it must be "none" or "public")",
                             request.PathOf("network"), Quoted(network.String())));
}

Result<std::vector<std::string>> ParseSecrets(const JsonMembers& request) {
  std::vector<std::string> names;
  for (auto items = TRY(request.Optional("secrets", Kind::kArray)).Items();
       auto item = items.Next();) {
    if (!item->value.is(Kind::kString) || names.size() == kMaxSecretsPerProject) {
      return Invalid(fmt::format("{} must be a list of up to {} names", request.PathOf("secrets"),
                                 kMaxSecretsPerProject));
    }
    names.push_back(item->value.String());
  }
  return names;
}

// All of RunMembersAnd but the code.
Result<RunRequest> ParseRun(const JsonMembers& members, const Project& project) {
  const Language language = TRY(ParseLanguage(members));
  RunRequest request{.project = project, .language = language};
  if (Json inputs = TRY(members.Optional("inputs", Kind::kObject)); !inputs.is(Kind::kNull)) {
    request.inputs = std::move(inputs);
  }
  request.input_fields = TRY(ParseFields(members, "input_fields"));
  request.output_fields = TRY(ParseFields(members, "output_fields"));
  if (const auto timeout = TRY(members.OptionalNumber("timeout_seconds"))) {
    request.timeout = Seconds(*timeout);
  }
  request.fail_on_stderr = TRY(members.Flag("fail_on_stderr"));
  request.has_network = TRY(ParseNetwork(members));
  if (const Json cloud = TRY(members.Optional("cloud", Kind::kString)); !cloud.is(Kind::kNull))
    request.wants_own_cloud = TRY(NamesOwnCloud(cloud.String(), members.PathOf("cloud")));
  request.secrets = TRY(ParseSecrets(members));
  return request;
}

// Platforms number their nodes as often as they name them.
Result<std::string> ParseId(const JsonMembers& members, const std::string& name) {
  const Json id = members.Find(name).value_or(Json());
  return id.is(Kind::kNumber) ? std::string(id.text()) : members.OptionalString(name);
}

Result<double> ParseBounded(const JsonMembers& members, const std::string& name, double most) {
  const double number = TRY(members.OptionalNumber(name)).value_or(0);
  if (number >= 0 && number <= most) return number;
  return Invalid(fmt::format("{} must be from 0 to {}", members.PathOf(name), most));
}

Result<FlowNode> ParseNode(const Json& json, const std::string& where, const Project& project,
                           const ReadCode& read_code) {
  auto known = RunMembersAnd({"id", "retries", "retry_delay_seconds"});
  if (read_code) known.emplace_back("code_file");
  const JsonMembers members = TRY(JsonMembers::Of(json, where, known));
  FlowNode node{.run = TRY(ParseRun(members, project))};
  node.run.node_id = TRY(ParseId(members, "id"));
  if (node.run.node_id.empty()) return Invalid(where + ".id is missing");
  const std::string file = TRY(members.OptionalString("code_file"));
  if (!file.empty() && members.Find("code")) return Invalid(where + " has both code and code_file");
  node.run.code = TRY(file.empty() ? members.RequiredString("code") : read_code(file));
  const double retries = TRY(ParseBounded(members, "retries", kMaxRetries));
  if (retries != std::floor(retries)) return Invalid(where + ".retries must be a whole number");
  node.retries = static_cast<std::uint32_t>(retries);
  node.retry_delay =
      Seconds(TRY(ParseBounded(members, "retry_delay_seconds", kMaxRetryDelaySeconds)));
  return node;
}

}  // namespace

Result<Json> ParseBody(std::string body, const RunLimits& limits, std::size_t envelope) {
  Result<Json> json = Json::Parse(std::move(body), limits.nesting_depth + envelope);
  if (json) return json;
  if (json.error().kind == ErrorKind::kTooLarge) {
    return Invalid(fmt::format("a value is nested more than {} deep (limits.nesting_depth)",
                               limits.nesting_depth));
  }
  return Invalid("the body is not valid JSON: " + json.error().message);
}

Result<RunRequest> ParseRunRequest(std::string body, const RunLimits& limits,
                                   const Project& project) {
  static const auto known = RunMembersAnd({"execution_id", "node_id", "async"});
  const JsonMembers members =
      TRY(JsonMembers::Of(TRY(ParseBody(std::move(body), limits, 2)), "", known));
  RunRequest request = TRY(ParseRun(members, project));
  request.code = TRY(members.RequiredString("code"));
  request.execution_id = TRY(ParseId(members, "execution_id"));
  request.node_id = TRY(ParseId(members, "node_id"));
  request.is_asynchronous = TRY(members.Flag("async"));
  return request;
}

Result<Flow> ParseFlow(std::string body, const RunLimits& limits, const Project& project,
                       const ReadCode& read_code) {
  const Json json = TRY(ParseBody(std::move(body), limits, 4));
  const JsonMembers members = TRY(JsonMembers::Of(json, "", {"execution_id", "inputs", "nodes"}));
  Flow flow{.execution = {.project = project.name}};
  flow.execution.id = TRY(ParseId(members, "execution_id"));
  flow.inputs = TRY(members.Optional("inputs", Kind::kObject));
  if (flow.execution.id.empty()) flow.execution.id = NewId("exec_");
  for (auto items = TRY(members.Optional("nodes", Kind::kArray)).Items();
       auto item = items.Next();) {
    if (flow.nodes.size() == kMaxFlowNodes) {
      return Fail(fmt::format("a flow has at most {} nodes", kMaxFlowNodes), ErrorKind::kTooLarge);
    }
    const std::string where = fmt::format("nodes[{}]", flow.nodes.size());
    FlowNode node = TRY(ParseNode(item->value, where, project, read_code));
    node.run.execution_id = flow.execution.id;
    flow.nodes.push_back(std::move(node));
  }
  return flow;
}

std::string WriteRunReport(const RunReport& report) {
  JsonWriter json;
  WriteReport(json.BeginObject(), report);
  return json.EndObject().Take();
}

std::string WriteFlowReport(const FlowReport& report) {
  JsonWriter json;
  json.BeginObject().Member("execution_id", report.execution_id);
  json.Member("status", report.succeeded() ? "ok" : "error").Key("nodes").BeginObject();
  for (const NodeReport& node : report.nodes) {
    json.Key(node.id).BeginObject();
    if (node.last_run) {
      WriteReport(json, *node.last_run);
    } else {
      json.Member("status", "skipped").Member("failed_dependency", node.failed_dependency);
    }
    json.Member("attempts", node.attempts).EndObject();
  }
  return json.EndObject().EndObject().Take();
}

}  // namespace sandlot
