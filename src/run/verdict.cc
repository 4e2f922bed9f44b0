#include "run/verdict.h"

#include <fmt/core.h>

#include <cstring>

#include "base/text.h"

namespace sandlot {
namespace {

using enum FailureKind;

constexpr std::size_t kMessageCharacters = 4000;
constexpr std::size_t kMaxGuestProblems = 1000;

std::unexpected<RunFailure> Failure(FailureKind kind, std::string message) {
  return std::unexpected(RunFailure{.kind = kind, .message = std::move(message)});
}

std::string MemoryMessage(const RunLimits& limits) {
  return fmt::format("the run needed more than its {} MiB of memory (limits.memory_mib)",
                     limits.memory.count);
}

Outcome LimitFailure(Exceeded limit, const RunRequest& request, const RunLimits& limits) {
  switch (limit) {
    case Exceeded::kWallTime:
      return Failure(kTimeout,
                     fmt::format("the run did not finish within its timeout of {:g} s ({})",
                                 request.timeout.value_or(limits.timeout).count(),
                                 request.timeout ? "timeout_seconds" : "limits.timeout_seconds"));
    case Exceeded::kCpuTime:
      return Failure(kTimeout, fmt::format("the run used up its {:g} s of CPU (limits.cpu_seconds)",
                                           limits.cpu_time.count()));
    case Exceeded::kMemory:
      return Failure(kMemory, MemoryMessage(limits));
    case Exceeded::kTotalMemory:
      return Failure(kMemory,
                     "all runs together ran out of memory (runs.total_memory_mib) and this one "
                     "was stopped; it was within its own limit, so it may be tried again");
    case Exceeded::kResultSize:
      break;
  }
  return Failure(kInvalidOutput, fmt::format("the result is larger than {} MiB (limits.result_mib)",
                                             limits.result.count));
}

Outcome ReportedFailure(const Json& error, const RunLimits& limits) {
  RunFailure failure{
      .kind = kException,
      .message = Abbreviate(error["message"].String(), kMessageCharacters),
      .line = ParseNumber<std::uint32_t>(error["line"].text()),
      .traceback = Abbreviate(error["traceback"].String(), limits.console_characters)};
  const std::string kind = error["kind"].String();
  for (const FailureKind allowed : {kSyntax, kInvalidOutput, kMemory, kDisk}) {
    if (kind == NameOf(allowed)) failure.kind = allowed;
  }
  if (failure.kind == kMemory) failure.message = MemoryMessage(limits);
  if (failure.kind == kDisk) {
    failure.message = fmt::format("the run filled its {} MiB of disk (limits.disk_mib): {}",
                                  limits.disk.count, failure.message);
  }
  return std::unexpected(std::move(failure));
}

Outcome ReportedOutputs(const Json& result, const RunRequest& request) {
  Json outputs = result["outputs"];
  if (!outputs.is(Json::Kind::kObject)) {
    return Failure(kInvalidOutput,
                   fmt::format("{} of outputs by name, but it returned {}",
                               request.language == Language::kPython ? "run must return a dict"
                                                                     : "main must return an object",
                               DescribeValue(outputs)));
  }
  std::vector<FieldProblem> problems;
  for (auto items = result["unconvertible"].Items(); const auto item = items.Next();) {
    if (problems.size() == kMaxGuestProblems) break;
    problems.push_back(
        {.name = item->name, .message = Abbreviate(item->value.String(), kMessageCharacters)});
  }
  if (request.output_fields.empty() && problems.empty()) return outputs;
  if (!request.output_fields.empty()) {
    Conforming checked = CheckOutputs(outputs, request.output_fields, std::move(problems));
    if (checked) return *std::move(checked);
    problems = std::move(checked).error();
  }
  return std::unexpected(FieldFailure(kInvalidOutput, std::move(problems)));
}

Outcome Decide(const RunRequest& request, const RunLimits& limits, Execution& execution) {
  if (const auto* limit = std::get_if<Exceeded>(&execution.ending)) {
    return LimitFailure(*limit, request, limits);
  }
  if (const auto* signaled = std::get_if<Signaled>(&execution.ending)) {
    const char* name = ::sigabbrev_np(signaled->signal);
    return Failure(kCrash, fmt::format("the process was killed by signal {} (SIG{})",
                                       signaled->signal, name != nullptr ? name : "RT"));
  }
  if (execution.result.empty()) {
    return Failure(kCrash,
                   fmt::format("the process exited with code {} before it returned a result",
                               std::get<Exited>(execution.ending).code));
  }
  constexpr std::size_t kEnvelopeDepth = 2;
  const Result<Json> result =
      Json::Parse(std::move(execution.result), limits.nesting_depth + kEnvelopeDepth);
  if (!result && result.error().kind == ErrorKind::kTooLarge) {
    return Failure(kInvalidOutput,
                   fmt::format("an output is nested more than {} deep (limits.nesting_depth)",
                               limits.nesting_depth));
  }
  if (!result)
    return Failure(kCrash, "the result was damaged; did the code write to descriptor 4?");
  const Json error = (*result)["error"];
  return error.is(Json::Kind::kObject) ? ReportedFailure(error, limits)
                                       : ReportedOutputs(*result, request);
}

// A refused fork shows as some exception, abort or hang that does not mention the limit.
void BlameProcessLimit(RunFailure& failure, const RunLimits& limits) {
  if (failure.kind != kException && failure.kind != kCrash && failure.kind != kTimeout) return;
  failure.kind = kProcessLimit;
  failure.message =
      fmt::format("the run needed more than {} processes and threads (limits.processes): {}",
                  limits.processes, failure.message);
}

std::string ConsoleText(std::string_view bytes, const RunLimits& limits, bool& truncated) {
  std::string text = ToUtf8(bytes);
  const std::size_t kept = FirstCharacters(text, limits.console_characters).size();
  if (kept == text.size()) return text;
  truncated = true;
  text.resize(kept);
  return text + fmt::format("\n[truncated at {} characters]", limits.console_characters);
}

}  // namespace

RunReport Judge(const RunRequest& request, const RunLimits& limits, Execution execution) {
  RunReport report{.outcome = Decide(request, limits, execution), .usage = execution.usage};
  report.stdout_text = ConsoleText(execution.stdout_head, limits, report.truncated);
  report.stderr_text = ConsoleText(execution.stderr_head, limits, report.truncated);
  if (!report.outcome && execution.was_refused_a_process) {
    BlameProcessLimit(report.outcome.error(), limits);
  }
  if (report.outcome && request.fail_on_stderr && !report.stderr_text.empty()) {
    report.outcome = Failure(kStderr, "the code wrote to stderr, and fail_on_stderr is set: " +
                                          Abbreviate(Trim(report.stderr_text), kMessageCharacters));
  }
  return report;
}

}  // namespace sandlot
