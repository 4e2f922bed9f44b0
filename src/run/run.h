// A run as its caller sees it, whichever door that caller came through.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "backend/run_backend.h"
#include "base/json.h"
#include "run/contract.h"

namespace sandlot {

struct RunRequest {
  Language language = Language::kPython;
  std::string code;
  Json inputs = Json::FromTrustedText("{}");
  // With no fields, values pass as they are.
  std::vector<Field> input_fields;
  std::vector<Field> output_fields;
  std::optional<Seconds> timeout;
  bool fail_on_stderr = false;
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
};

// What the user's code, or its data, did wrong.
struct RunFailure {
  FailureKind kind = FailureKind::kCrash;
  std::string message;
  std::optional<std::uint32_t> line;
  std::string traceback;
  std::vector<FieldProblem> fields;
};

using Outcome = std::expected<Json, RunFailure>;

struct RunReport {
  std::string id;
  Outcome outcome;
  std::string stdout_text;
  std::string stderr_text;
  bool truncated = false;
  Usage usage;
};

std::string_view NameOf(FailureKind kind);
std::string_view NameOf(Language language);

// A failure whose message sums up the problems.
RunFailure FieldFailure(FailureKind kind, std::vector<FieldProblem> problems);

}  // namespace sandlot
