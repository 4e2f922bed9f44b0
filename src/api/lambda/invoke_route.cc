// Invoke. SDKs repeat a request that gets 429 or 5xx, so once the code may have started, whatever
// goes wrong is told as the function's own error, with 200.

#include <fmt/core.h>

#include <cmath>

#include "api/lambda/lambda_api.h"
#include "api/platform/platform_door.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr MiB kLargestEvent{6};
constexpr std::uint64_t kLargestPayload = 6'291'556;
constexpr std::size_t kLogTailBytes = 4096;
constexpr std::uint64_t kMostLogCharacters = 4 << 20;

struct Call {
  std::string request_id;
  RunLimits limits;
  bool wants_log = false;
};

std::string NewRequestId() {
  return fmt::format("{}-{}-4{}-8{}-{}", RandomHex(4), RandomHex(2), RandomHex(2).substr(1),
                     RandomHex(2).substr(1), RandomHex(6));
}

std::string ErrorPayload(std::string_view type, std::string_view message) {
  return JsonWriter()
      .BeginObject()
      .Member("errorType", type)
      .Member("errorMessage", ToUtf8(message))
      .EndObject()
      .Take();
}

std::string OversizePayload() {
  return ErrorPayload(
      "Function.ResponseSizeTooLarge",
      fmt::format("Response payload size exceeded maximum allowed payload size ({} bytes).",
                  kLargestPayload));
}

std::string PayloadOfFailure(const Call& call, const RunReport& report) {
  const RunFailure& failure = report.outcome.error();
  const auto of_runtime = [&call](std::string_view type, std::string_view message) {
    return ErrorPayload(type, fmt::format("RequestId: {} Error: {}", call.request_id, message));
  };
  if (!report.ending) return of_runtime("Sandbox.Failure", failure.message);
  const auto* exceeded = std::get_if<Exceeded>(&*report.ending);
  if (exceeded != nullptr && *exceeded == Exceeded::kWallTime)
    return of_runtime("Sandbox.Timedout", fmt::format("Task timed out after {:.2f} seconds",
                                                      call.limits.timeout.count()));
  if (exceeded != nullptr && *exceeded == Exceeded::kResultSize) return OversizePayload();
  if (failure.kind == FailureKind::kMemory)
    return of_runtime("Runtime.OutOfMemory", "Runtime exited with error: signal: killed");
  if (failure.detail["errorType"].is(Json::Kind::kString))
    return std::string(failure.detail.text());

  std::optional<int> code = ParseNumber<int>(failure.detail["exit_code"].text());
  if (const auto* exited = std::get_if<Exited>(&*report.ending);
      exited != nullptr && failure.kind == FailureKind::kCrash)
    code = exited->code;
  if (code == 0)
    return of_runtime("Runtime.ExitError", "Runtime exited without providing a reason");
  return of_runtime("Runtime.ExitError",
                    "Runtime exited with error: " +
                        (code ? fmt::format("exit status {}", *code) : failure.message));
}

std::string LogTail(const Call& call, const RunReport& report) {
  std::string log = report.stdout_text + report.stderr_text;
  if (!log.empty() && !log.ends_with('\n')) log += '\n';
  const double duration = report.usage.wall.count();
  log = fmt::format(
      "START RequestId: {0} Version: $LATEST\n{1}END RequestId: {0}\nREPORT RequestId: {0}\t"
      "Duration: {2:.2f} ms\tBilled Duration: {3:.0f} ms\tMemory Size: {4} MB\tMax Memory Used: "
      "{5} MB\t\n",
      call.request_id, log, duration, std::ceil(duration), call.limits.memory.count,
      report.usage.peak_memory_bytes >> 20U);
  std::size_t start = log.size() - std::min(log.size(), kLogTailBytes);
  while ((log[start] & 0xC0) == 0x80) ++start;  // Not within a character.
  return Base64(log.substr(start));
}

HttpResponse FunctionError(std::string payload) {
  return {.body = std::move(payload), .headers{{"X-Amz-Function-Error", "Unhandled"}}};
}

HttpResponse InvokeRefusal(const Error& error) {
  HttpResponse refusal = LambdaRefusal(error);
  return error.is_after_effects ? FunctionError(ErrorPayload("Sandbox.Failure", error.message))
                                : std::move(refusal);
}

HttpResponse ResponseTo(const Call& call, const RunReport& report) {
  HttpResponse response;
  if (report.outcome) {
    const Json text = (*report.outcome)["text"];
    response.body = text.is(Json::Kind::kString) ? text.String()
                                                 : std::string((*report.outcome)["payload"].text());
    if (response.body.size() > kLargestPayload) response = FunctionError(OversizePayload());
  } else {
    response = FunctionError(PayloadOfFailure(call, report));
  }
  response.headers.emplace_back("X-Amz-Executed-Version", "$LATEST");
  response.headers.emplace_back("x-amzn-RequestId", call.request_id);
  if (call.wants_log) response.headers.emplace_back("X-Amz-Log-Result", LogTail(call, report));
  return response;
}

Call PlanCall(const RunService& runs, const LambdaOptions& options, const Function& function) {
  const auto number = [&](std::string_view name) {
    return ParseNumber<std::uint64_t>(function.settings[name].text()).value_or(0);
  };
  Call call{
      .request_id = NewRequestId(),
      .limits = LimitsFor(runs, {.section = "lambda",
                                 .timeout = std::min(Seconds(number("Timeout")), options.timeout),
                                 .memory = std::min(MiB{number("MemorySize")}, options.memory),
                                 // Bytes travel as a string, in which each quote takes two.
                                 .result{(2 * kLargestEvent.count) + 1}})};
  call.limits.console_characters = kMostLogCharacters;
  return call;
}

Result<RunRequest> RunFor(const SignedRequest& request, const Function& function, const Call& call,
                          const Json& event) {
  if (!function.environment)
    return Invalid(
        "the function's environment is sealed under another key of the vault; set it again");
  const std::string runtime = function.settings["Runtime"].String();
  const std::initializer_list<std::pair<const char*, std::string>> ours{
      {"_HANDLER", function.settings["Handler"].String()},
      {"AWS_REGION", request.region},
      {"AWS_DEFAULT_REGION", request.region},
      {"AWS_EXECUTION_ENV", "AWS_Lambda_" + runtime},
      {"AWS_LAMBDA_FUNCTION_NAME", function.name},
      {"AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"},
      {"AWS_LAMBDA_FUNCTION_MEMORY_SIZE", std::to_string(call.limits.memory.count)},
      {"AWS_LAMBDA_LOG_GROUP_NAME", "/aws/lambda/" + function.name},
      {"AWS_LAMBDA_LOG_STREAM_NAME", call.request_id}};
  JsonWriter options;
  options.BeginObject().Key("variables").Object(ours);
  options.Member("request_id", call.request_id).Member("arn", request.ArnOf(function.name));
  options.Member("timeout_ms", Milliseconds(call.limits.timeout).count()).EndObject();
  return RunRequest{
      .project = request.project,
      .language = runtime.starts_with("python") ? Language::kPython : Language::kJavaScript,
      .inputs = JsonWriter().BeginObject().Member("event", event).EndObject().TakeJson(),
      .convention = Convention{.name = "lambda_handler",
                               .label = "lambda:" + function.name,
                               .options = options.TakeJson()},
      .limits = call.limits,
      .environment = *function.environment};
}

class Invoking final : public Operation {
 public:
  Invoking(RunService& runs, Call call, RunRequest request, Respond respond)
      : runs_(runs),
        call_(std::move(call)),
        request_(std::move(request)),
        respond_(std::move(respond)) {}

  void Start(Functions& functions, const Function& function) {
    if (CodeFolders::Folder folder = functions.FolderOf(function)) return Submit(std::move(folder));
    step_ = functions.workers().Run([&functions, function] { return functions.Unpack(function); },
                                    std::bind_front(&Invoking::Submit, this));
  }

 private:
  void Submit(const Result<CodeFolders::Folder>& folder) {
    if (!folder) return Answer(std::unexpected(folder.error()));
    request_.folder = *folder;
    const auto on_accepted = [this](const Result<RunRecord>& record) {
      if (!record) return Answer(std::unexpected(record.error()));
      Answer(HttpResponse{.status = 202, .headers{{"x-amzn-RequestId", call_.request_id}}});
    };
    const auto on_done = [this](Result<RunReport> report) {
      if (report) return Answer(ResponseTo(call_, *report));
      // Only this kind tells for sure whether a sandbox had the job.
      if (report.error().kind != ErrorKind::kUnavailable) report.error().is_after_effects = true;
      Answer(std::unexpected(report.error()));
    };
    Handled run = request_.is_asynchronous
                      ? runs_.SubmitAsynchronous(std::move(request_), on_accepted)
                      : runs_.Submit(std::move(request_), on_done);
    if (!run) return Answer(std::unexpected(run.error()));
    step_ = *std::move(run);
  }

  void Answer(Result<HttpResponse> response) {
    std::exchange(respond_, nullptr)(std::move(response));
  }

  RunService& runs_;
  Call call_;
  RunRequest request_;
  Respond respond_;
  std::unique_ptr<Operation> step_;
};

Handled Invoke(Functions& functions, RunService& runs, const LambdaOptions& options,
               SignedRequest request, Respond respond) {
  const Function function = TRY(functions.Find(request.project.name, TRY(request.FunctionName())));
  const std::string_view type = request.http.Header("x-amz-invocation-type");
  if (!type.empty() && type != "RequestResponse" && type != "Event" && type != "DryRun")
    return Invalid("InvocationType must be RequestResponse, Event or DryRun");
  const Result<Json> event =
      ParsePlatformJson(request.http.body.empty() ? "{}" : std::move(request.http.body));
  if (!event || type == "DryRun") {
    respond(event
                ? HttpResponse{.status = 204, .content_type = ""}
                : LambdaError(400, "InvalidRequestContentException",
                              "Could not parse request body into json: " + event.error().message));
    return nullptr;
  }
  Call call = PlanCall(runs, options, function);
  call.wants_log = request.http.Header("x-amz-log-type") == "Tail";
  RunRequest run = TRY(RunFor(request, function, call, *event));
  run.has_network = runs.context().dialer != nullptr;
  // That server has Node's own clients loaded. A Python one with libraries would hide the
  // function's.
  if (run.convention && run.has_network && run.language == Language::kJavaScript)
    run.convention->hint = "axios";
  run.is_asynchronous = type == "Event";
  auto invoking =
      std::make_unique<Invoking>(runs, std::move(call), std::move(run), std::move(respond));
  invoking->Start(functions, function);
  return invoking;
}

}  // namespace

void AddInvokeRoute(SignedDoor& door, Functions& functions, RunService& runs,
                    const LambdaOptions& options) {
  door.Add({.method = "POST",
            .path = fmt::format("{}/{{}}/invocations", kFunctionsPath),
            .handle = std::bind_front(Invoke, std::ref(functions), std::ref(runs), options),
            .max_body = kLargestEvent,
            .refuse = InvokeRefusal});
}

}  // namespace sandlot
