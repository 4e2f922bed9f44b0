#include <fmt/core.h>

#include <cstdio>
#include <filesystem>

#include "api/native/run_json.h"
#include "base/await.h"
#include "base/files.h"
#include "cli/local_session.h"
#include "flow/flow_run.h"

namespace sandlot {
namespace {

Result<Flow> ReadFlow(const std::string& file, const RunLimits& limits) {
  const auto read_code = [&file](const std::string& path) {
    return ReadTextFile(std::filesystem::path(file).parent_path() / path);
  };
  Result<Flow> flow = ParseFlow(TRY(ReadTextFile(file)), limits, Project(), read_code);
  if (!flow) return Fail(file + ": " + flow.error().message);
  return flow;
}

// Those from the command line take the place of the file's.
Result<Json> MergeInputs(LocalSession& session, const RunOptions& options, const Json& of_file) {
  JsonWriter inputs;
  inputs.BeginObject().Splice(of_file);
  for (const std::string& argument : options.inputs) {
    const LocalSession::Input input = TRY(session.ReadInput(argument));
    inputs.Member(input.name, input.value);
  }
  return inputs.EndObject().TakeJson();
}

Json PresentNode(LocalSession& session, const NodeReport& node, const Output& output) {
  const std::string subject = "node " + node.id;
  if (node.last_run) {
    if (!output.is_json()) PrintTraces(*node.last_run, subject);
    return session.Collect(*node.last_run, subject, node.id + "/");
  }
  if (!output.is_json())
    fmt::print(stderr, "{}: skipped, since {} failed\n", subject, node.failed_dependency);
  JsonWriter json;
  json.BeginObject()
      .Member("status", "skipped")
      .Member("failed_dependency", node.failed_dependency);
  return json.EndObject().TakeJson();
}

}  // namespace

Result<int> FlowCommand(const Settings& settings, const RunOptions& options, const Output& output) {
  Flow flow = TRY(ReadFlow(options.file, settings.limits));
  const auto session = TRY(LocalSession::Start(settings, options.out_dir));
  flow.inputs = TRY(MergeInputs(*session, options, flow.inputs));
  for (const FlowNode& node : flow.nodes) TRY(session->AddSecrets(node.run.secrets));
  TRY(session->DropPrivileges());
  const FlowReport report = TRY(Await<FlowReport>(session->loop(), [&](FlowDone done) {
    return StartFlow(session->runs(), std::move(flow), std::move(done));
  }));

  JsonWriter outputs;
  JsonWriter whole;
  outputs.BeginObject();
  whole.BeginObject().Member("status", report.succeeded() ? "ok" : "error");
  whole.Key("nodes").BeginObject();
  for (const NodeReport& node : report.nodes) {
    const Json result = PresentNode(*session, node, output);
    if (result["status"].String() == "ok") outputs.Member(node.id, result["outputs"]);
    whole.Key(node.id).BeginObject().Splice(result).Member("attempts", node.attempts).EndObject();
  }
  TRY(session->Finish());
  return output.Finish(whole.EndObject().EndObject().TakeJson(), outputs.EndObject().Take() + "\n",
                       report.succeeded() ? 0 : kWorkFailed);
}

}  // namespace sandlot
