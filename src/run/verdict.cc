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
  return fmt::format("the run needed more than its {} MiB of memory ({}.memory_mib)",
                     limits.memory.count, limits.section);
}

std::string DiskMessage(const RunLimits& limits) {
  return fmt::format("the run filled its {} MiB of disk (limits.disk_mib)", limits.disk.count);
}

Outcome LimitFailure(Exceeded limit, const RunRequest& request, const RunLimits& limits) {
  switch (limit) {
    case Exceeded::kWallTime:
      return Failure(
          kTimeout,
          fmt::format("the run did not finish within its timeout of {:g} s ({})",
                      request.timeout.value_or(limits.timeout).count(),
                      request.timeout ? "timeout_seconds"
                                      : fmt::format("{}.timeout_seconds", limits.section)));
    case Exceeded::kCpuTime:
      return Failure(kTimeout, fmt::format("the run used up its {:g} s of CPU (limits.cpu_seconds)",
                                           limits.cpu_time.count()));
    case Exceeded::kMemory:
      return Failure(kMemory, MemoryMessage(limits));
    case Exceeded::kTotalMemory:
      return Failure(kMemory,
                     "all runs together ran out of memory (runs.total_memory_mib) and this one "
                     "was stopped; it was within its own limit, so it may be tried again");
    case Exceeded::kFileCount:
      return Failure(kInvalidOutput,
                     fmt::format("the code left more than {} files in its working directory "
                                 "(limits.files); files that are not to be kept belong in /tmp",
                                 limits.files));
    case Exceeded::kFileBytes:
      return Failure(kInvalidOutput,
                     fmt::format("the files are larger than {} MiB each (limits.file_mib) or {} "
                                 "MiB together (limits.disk_mib)",
                                 limits.file.count, limits.disk.count));
    case Exceeded::kDisk:
      return Failure(kDisk, DiskMessage(limits));
    case Exceeded::kResultSize:
      break;
  }
  return Failure(kInvalidOutput, fmt::format("the result is larger than {} MiB ({}.result_mib)",
                                             limits.result.count, limits.section));
}

Outcome ReportedFailure(const Json& error, const Trial& trial) {
  const RunLimits& limits = trial.limits;
  const auto text_of = [&](std::string_view name) {
    return trial.masker.Mask(error[name].String());
  };
  RunFailure failure{.kind = kException,
                     .message = Abbreviate(text_of("message"), kMessageCharacters),
                     .line = ParseNumber<std::uint32_t>(error["line"].text()),
                     .traceback = Abbreviate(text_of("traceback"), limits.console_characters)};
  const std::string kind = error["kind"].String();
  for (const FailureKind allowed : {kSyntax, kInvalidOutput, kMemory, kDisk}) {
    if (kind == NameOf(allowed)) failure.kind = allowed;
  }
  if (failure.kind == kMemory) failure.message = MemoryMessage(limits);
  if (failure.kind == kDisk) failure.message = DiskMessage(limits) + ": " + failure.message;
  if (trial.request.convention) {
    failure.detail = error["detail"];
    if (kind == NameOf(kTimeout)) failure.kind = kTimeout;
  }
  return std::unexpected(std::move(failure));
}

Outcome ReportedOutputs(const Json& outputs, const Json& unconvertible, const Trial& trial) {
  const RunRequest& request = trial.request;
  if (!outputs.is(Json::Kind::kObject)) {
    return Failure(kInvalidOutput,
                   fmt::format("{} of outputs by name, but it returned {}",
                               request.language == Language::kPython ? "run must return a dict"
                                                                     : "main must return an object",
                               DescribeValue(trial.masker.Mask(outputs))));
  }
  std::vector<FieldProblem> problems;
  for (auto items = unconvertible.Items(); const auto item = items.Next();) {
    if (problems.size() == kMaxGuestProblems) break;
    problems.push_back(
        {.name = item->name,
         .message = Abbreviate(trial.masker.Mask(item->value.String()), kMessageCharacters)});
  }
  if (request.output_fields.empty() && problems.empty()) return outputs;
  if (!request.output_fields.empty()) {
    const auto check = [&](const Json& values) {
      return CheckOutputs(values, request.output_fields,
                          std::bind_front(&WorkFiles::Claim, &trial.files), problems);
    };
    Conforming checked = check(outputs);
    if (checked) return *std::move(checked);
    problems = WithoutSecrets(std::move(checked).error(), trial.masker, outputs, check);
  }
  return std::unexpected(FieldFailure(kInvalidOutput, std::move(problems)));
}

Outcome Decide(const Trial& trial, Execution& execution) {
  const RunLimits& limits = trial.limits;
  if (const auto* limit = std::get_if<Exceeded>(&execution.ending)) {
    return LimitFailure(*limit, trial.request, limits);
  }
  if (const auto* signaled = std::get_if<Signaled>(&execution.ending)) {
    const char* name = ::sigabbrev_np(signaled->signal);
    return Failure(kCrash, fmt::format("the process was killed by signal {} (SIG{})",
                                       signaled->signal, name != nullptr ? name : "RT"));
  }
  if (const int code = std::get<Exited>(execution.ending).code;
      code != 0 || execution.result.empty()) {
    return Failure(
        kCrash, fmt::format("the process exited with code {} before it returned a result", code));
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
  if (error.is(Json::Kind::kObject)) return ReportedFailure(error, trial);
  const Json value = (*result)[trial.request.convention ? "reply" : "outputs"];
  if (value.text().size() > limits.result.bytes()) {
    execution.ending = Exceeded::kResultSize;
    return LimitFailure(Exceeded::kResultSize, trial.request, limits);
  }
  return trial.request.convention ? value
                                  : ReportedOutputs(value, (*result)["unconvertible"], trial);
}

// A refused fork shows as some exception, abort or hang that does not mention the limit.
void BlameProcessLimit(RunFailure& failure, const RunLimits& limits) {
  if (failure.kind != kException && failure.kind != kCrash && failure.kind != kTimeout) return;
  failure.kind = kProcessLimit;
  failure.message =
      fmt::format("the run needed more than {} processes and threads (limits.processes): {}",
                  limits.processes, failure.message);
}

// Clients often show a refusal as a bare status, or as "fetch failed".
void BlameNetwork(RunFailure& failure, const NetworkUsage& network) {
  if (failure.kind != kException || network.refusals.empty()) return;
  const std::string& why = network.refusals.back();
  if (!failure.message.contains(why)) failure.message += "\nThe network proxy said: " + why;
}

void AddFiles(const WorkFiles& files, RunReport& report) {
  auto others = files.Others();
  if (!others) {
    report.outcome = Failure(kInvalidOutput, std::move(others).error());
    return;
  }
  report.files = *std::move(others);
  report.output_files = files.claimed();
}

}  // namespace

void Judge(const Trial& trial, Execution execution, RunReport& report) {
  report.outcome = Decide(trial, execution);
  report.ending = execution.ending;
  if (!report.outcome && !execution.explanation.empty()) {
    report.outcome.error().message =
        Abbreviate(trial.masker.Mask(execution.explanation), kMessageCharacters);
  }
  if (report.outcome && trial.request.fail_on_stderr && !report.stderr_text.empty()) {
    report.outcome = Failure(kStderr, "the code wrote to stderr, and fail_on_stderr is set: " +
                                          Abbreviate(Trim(report.stderr_text), kMessageCharacters));
  }
  if (report.outcome) AddFiles(trial.files, report);
  if (report.outcome) return;
  RunFailure& failure = report.outcome.error();
  if (execution.was_refused_a_process) BlameProcessLimit(failure, trial.limits);
  if (report.network) BlameNetwork(failure, *report.network);
  MaskFailure(trial.masker, failure);
}

}  // namespace sandlot
