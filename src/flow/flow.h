// A set of runs in one execution, each of which may read the outputs of others.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "run/run.h"

namespace sandlot {

inline constexpr std::size_t kMaxFlowNodes = 500;

// The node under which a flow's own inputs are stored.
inline constexpr std::string_view kFlowInputs = "inputs";

struct FlowNode {
  RunRequest run;
  std::uint32_t retries = 0;
  Seconds retry_delay{};
};

struct Flow {
  ExecutionKey execution;
  Json inputs;  // An object, or null.
  std::vector<FlowNode> nodes;
};

struct NodeReport {
  std::string id;
  std::uint32_t attempts = 0;
  std::optional<RunReport> last_run;  // None if it was skipped.
  std::string failed_dependency;      // If so, because of this node.
};

struct FlowReport {
  bool succeeded() const {
    return std::ranges::all_of(
        nodes, [](const NodeReport& node) { return node.last_run && node.last_run->outcome; });
  }

  std::string execution_id;
  std::vector<NodeReport> nodes;
};

}  // namespace sandlot
