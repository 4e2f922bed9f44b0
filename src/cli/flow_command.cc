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

}  // namespace

Result<int> FlowCommand(const Settings& settings, const RunOptions& options) {
  Flow flow = TRY(ReadFlow(options.file, settings.limits));
  const auto session = TRY(LocalSession::Start(settings, options.out_dir));
  flow.inputs = TRY(MergeInputs(*session, options, flow.inputs));
  for (const FlowNode& node : flow.nodes) TRY(session->AddSecrets(node.run.secrets));
  TRY(session->DropPrivileges());
  const FlowReport report = TRY(Await<FlowReport>(session->loop(), [&](FlowDone done) {
    return StartFlow(session->runs(), std::move(flow), std::move(done));
  }));

  JsonWriter outputs;
  outputs.BeginObject();
  for (const NodeReport& node : report.nodes) {
    if (!node.last_run) {
      fmt::print(stderr, "node {}: skipped, since {} failed\n", node.id, node.failed_dependency);
      continue;
    }
    const Json shown = session->Present(*node.last_run, "node " + node.id, node.id + "/");
    if (node.last_run->outcome) outputs.Member(node.id, shown);
  }
  TRY(session->Finish());
  fmt::print("{}\n", outputs.EndObject().Take());
  return report.succeeded() ? 0 : 1;
}

}  // namespace sandlot
