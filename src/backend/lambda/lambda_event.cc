#include "backend/lambda/lambda_event.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "backend/result_reader.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {
namespace {

// For the console and the result together, which come back in Base64.
constexpr std::uint64_t kReplyRoom = (kLargestInvocation.bytes() - 1024) / 4 * 3;
constexpr std::uint64_t kRoomForMasking = 256 << 10;
constexpr double kMostLambdaCores = 6;

std::unexpected<Error> EventTooLarge() {
  return Fail(fmt::format("Lambda takes at most {} MiB for a run's inputs, secrets and files "
                          "together, and files grow by a third on the way",
                          kLargestInvocation.count),
              ErrorKind::kTooLarge);
}

void ExceedReply(Execution& execution) {
  execution.ending = Exceeded::kResultSize;
  execution.explanation = fmt::format(
      "the result, the files and the console are together larger than the 4.5 MiB that fit into "
      "Lambda's reply of {} MiB",
      kLargestInvocation.count);
}

void ExceedMemory(const LambdaAnswer& answer, Execution& execution) {
  execution.ending = Exceeded::kMemory;
  if (!answer.is_memory_the_projects) return;
  execution.explanation = fmt::format(
      "the run needed more than its function's {} MiB of memory (memory_mib in "
      "/v1/cloud)",
      answer.memory.count);
}

// Lambda ended the handler, or the code did, and took the console with it.
Execution OfFunctionError(const LambdaAnswer& answer, const Json& error) {
  Execution execution{.ending = Signaled{SIGKILL}, .usage{.wall = answer.elapsed}};
  const std::string type = ToUtf8(error["errorType"].String());
  const std::string message = ToUtf8(error["errorMessage"].String());
  if (type == "Runtime.OutOfMemory") {
    ExceedMemory(answer, execution);
    execution.usage.peak_memory_bytes = answer.memory.bytes();
  } else if (type == "Sandbox.Timedout" || message.contains("Task timed out")) {
    execution.ending = Exceeded::kWallTime;
  } else if (type == "Function.ResponseSizeTooLarge") {
    ExceedReply(execution);
  } else {
    execution.explanation = fmt::format("the function on Lambda failed: {}: {}", type, message);
  }
  return execution;
}

Usage UsageIn(const Json& body, const LambdaAnswer& answer) {
  const auto at_most = [&body](std::string_view name, double most) {
    return std::clamp(ParseNumber<double>(body[name].text()).value_or(0), 0.0, most);
  };
  const double elapsed = answer.elapsed.count();
  return {.wall = Milliseconds(at_most("wall_ms", elapsed)),
          .cpu = Milliseconds(at_most("cpu_ms", elapsed * kMostLambdaCores)),
          .peak_memory_bytes = static_cast<std::uint64_t>(
              at_most("peak_bytes", static_cast<double>(answer.memory.bytes())))};
}

}  // namespace

Result<std::string> EventFor(const Job& job, const RunLimits& limits) {
  std::uint64_t size = job.payload.size();
  for (const InputFile& file : job.files) size += file.size;
  if (size > kLargestInvocation.bytes()) return EventTooLarge();
  JsonWriter event;
  // As text, since a handler's JSON would round long numbers.
  event.BeginObject().Member("job", job.payload).Key("files").BeginObject();
  for (const InputFile& file : job.files) {
    const UniqueFd opened = TRY(file.open());
    event.Member(file.path, Base64(TRY(ReadAll(opened.get(), "an input file"))));
  }
  event.EndObject().Member("timeout_ms", Milliseconds(job.timeout).count());
  event.Member("cpu_ms", Milliseconds(limits.cpu_time).count());
  event.Member("file_bytes", limits.file.bytes()).Member("reply_bytes", kReplyRoom);
  event.Member("console_bytes", (4 * limits.console_characters) + kRoomForMasking);
  std::string text = event.EndObject().Take();
  if (text.size() + 64 > kLargestInvocation.bytes()) return EventTooLarge();  // The memory follows.
  return text;
}

Result<Execution> ReadAnswer(const LambdaAnswer& answer, const Job& job, const RunLimits& limits) {
  const Json body = Json::Parse(answer.reply.body, 8).value_or(Json());
  if (answer.reply.is_function_error) return OfFunctionError(answer, body);
  const auto bytes_of = [&body](std::string_view name) {
    return FromBase64(body[name].String()).value_or("");
  };
  Execution execution{.ending = Signaled{SIGKILL}, .usage = UsageIn(body, answer)};
  const std::optional<std::int16_t> status = ParseNumber<std::int16_t>(body["status"].text());
  if (!status) {
    execution.explanation = "the function on Lambda gave a reply that is not its handler's";
    return execution;
  }
  job.listener->OnConsole(ConsoleStream::kStdout, bytes_of("stdout"));
  job.listener->OnConsole(ConsoleStream::kStderr, bytes_of("stderr"));
  ResultReader reader(limits, *job.listener);
  TRY(reader.Feed(bytes_of("result")));
  execution.result = std::move(reader.json());
  std::uint64_t& peak = execution.usage.peak_memory_bytes;
  peak = std::clamp(reader.peak_memory_bytes(), peak, answer.memory.bytes());

  const std::string stopped = body["stopped"].String();
  // The kernel does not say why it killed.
  const bool was_out_of_memory =
      stopped.empty() && status == -SIGKILL && peak > answer.memory.bytes() / 2;
  // It may have finished between two of the handler's looks.
  const bool took_too_much = !answer.is_memory_the_projects && peak > limits.memory.bytes();
  if (stopped == "memory" || was_out_of_memory || took_too_much) {
    ExceedMemory(answer, execution);
  } else if (const std::optional<Ending> ending = reader.ending()) {
    execution.ending = *ending;
  } else if (stopped == "size") {
    ExceedReply(execution);
  } else if (!stopped.empty()) {
    execution.ending = stopped == "cpu" ? Exceeded::kCpuTime : Exceeded::kWallTime;
  } else if (!reader.is_within_entry()) {
    execution.ending = *status < 0 ? Ending(Signaled{-*status}) : Exited{*status};
  }
  return execution;
}

}  // namespace sandlot
