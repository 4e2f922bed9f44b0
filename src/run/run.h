// A run as its caller sees it, whichever door that caller came through.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/run_backend.h"
#include "base/json.h"
#include "egress/proxy.h"
#include "project/file_store.h"
#include "project/projects.h"
#include "project/variables.h"
#include "run/contract.h"

namespace sandlot {

// For code that was written for another product. Its runner answers with an object of the
// convention's own making, which stands for the outputs, and no files are kept.
struct Convention {
  std::string name;   // Of the runner's module.
  std::string label;  // For the history.
  Json options;
  bool prints_result = false;
  std::string hint;  // At the libraries that it needs, for code that is not in the request.
};

struct RunRequest {
  ExecutionKey Execution() const { return {.project = project.name, .id = execution_id}; }
  bool IsOnOwnCloud() const { return wants_own_cloud.value_or(project.prefers_own_cloud); }

  Project project;
  Language language = Language::kPython;
  std::string code;
  Json inputs = Json::FromTrustedText("{}");
  // With no fields, values pass as they are.
  std::vector<Field> input_fields;
  std::vector<Field> output_fields;
  std::optional<Seconds> timeout;
  bool fail_on_stderr = false;
  bool has_network = false;
  std::optional<bool> wants_own_cloud;
  std::vector<std::string> secrets;
  // Sources read from the execution, and with a node the outputs are stored in it.
  std::string execution_id;
  std::string node_id;
  std::uint32_t attempt = 1;
  bool is_asynchronous = false;

  std::optional<Convention> convention;
  std::optional<RunLimits> limits;  // In place of the service's.
  std::shared_ptr<const CodeFolder> folder;
  Secrets environment;  // Masked only in the history.
  // If set, it takes each connection that would have gone to the proxy.
  std::function<void(UniqueFd)> on_connection;
};

enum class FailureKind : std::uint8_t {
  kInvalidInput,
  kSyntax,
  kException,
  kInvalidOutput,
  kStderr,
  kTimeout,
  kMemory,
  kProcessLimit,
  kDisk,
  kCrash,
  kCancelled,
  kInterrupted,
};

// What the user's code, or its data, did wrong.
struct RunFailure {
  std::string_view KindName() const;

  FailureKind kind = FailureKind::kCrash;
  std::string message;
  std::optional<std::uint32_t> line;
  std::string traceback;
  std::vector<FieldProblem> fields;
  std::optional<ErrorKind> error;  // In place of `kind`, where an Error is told as a report.
  Json detail;                     // What a convention adds.
};

using Outcome = std::expected<Json, RunFailure>;

struct PlacedFile {
  StoredFile file;
  std::string path;  // Within the working directory.
};

struct RunReport {
  std::string_view OutcomeName() const { return outcome ? "ok" : outcome.error().KindName(); }

  std::string id;
  Outcome outcome;
  std::vector<PlacedFile> output_files;  // Those that the outputs refer to.
  std::vector<PlacedFile> files;         // The others.
  std::string stdout_text;
  std::string stderr_text;
  bool truncated = false;
  Usage usage;
  std::optional<NetworkUsage> network;
  std::optional<Ending> ending;  // Of a run that was not stopped from outside.
};

std::string_view NameOf(FailureKind kind);
std::string_view NameOf(Language language);

// A failure whose message sums up the problems.
RunFailure FieldFailure(FailureKind kind, std::vector<FieldProblem> problems);

RunFailure FailureOf(const Error& error);

void MaskFailure(const Masker& masker, RunFailure& failure);

}  // namespace sandlot
