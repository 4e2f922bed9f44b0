#include "api/fastgpt/fastgpt_api.h"

#include <fmt/core.h>

#include <cstring>

#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::size_t kMostCodeCharacters = 5 << 20;
constexpr std::size_t kLongestQueueId = 128;
// The runner ends a run that is late, and this is for one that does not let it.
constexpr Seconds kGraceAfterTimeout{2};

std::vector<std::string> NamesIn(std::string_view text) {
  const std::vector<std::string_view> names = Split(text, ' ');
  return {names.begin(), names.end()};
}

std::int64_t WholeMilliseconds(Seconds time) {
  return std::chrono::round<std::chrono::milliseconds>(time).count();
}

std::string FailureBody(std::string_view message) {
  return JsonWriter()
      .BeginObject()
      .Member("success", false)
      .Member("message", message)
      .EndObject()
      .Take();
}

HttpResponse Refusal(MiB most_body, const Error& error) {
  HttpResponse response = ErrorResponse(error);
  if (error.kind == ErrorKind::kUnauthorized) {
    return {.status = response.status,
            .body = "Unauthorized",
            .headers{{"WWW-Authenticate", R"(Bearer error="invalid_token")"}},
            .content_type = "text/plain; charset=UTF-8"};
  }
  response.body = FailureBody(error.kind == ErrorKind::kTooLarge
                                  ? fmt::format("Request body too large, max {}MB", most_body.count)
                                  : ToUtf8(error.message));
  return response;
}

struct Task {
  std::string code;
  Json variables = Json::FromTrustedText("{}");
  std::string queue_id;
};

Result<Task> ParseTask(std::string body) {
  if (Trim(body).empty()) return Invalid("Request body is empty");
  const Result<Json> json = ParsePlatformJson(std::move(body));
  if (!json) return Invalid("Invalid JSON body: " + json.error().message);
  Task task;
  for (auto members = json->Items(); const auto member = members.Next();) {
    const auto& [name, value] = *member;
    const Json::Kind kind = name == "variables" ? Json::Kind::kObject : Json::Kind::kString;
    if ((name == "code" || name == "variables" || name == "queueId") && !value.is(kind))
      return Invalid(fmt::format("Invalid request: {} must be {}, not {}", name, Describe(kind),
                                 Describe(value.kind())));
    if (name == "code") task.code = value.String();
    if (name == "variables") task.variables = value;
    if (name == "queueId") task.queue_id = Trim(value.String());
  }
  if (task.code.empty() || CountCharacters(task.code) > kMostCodeCharacters)
    return Invalid(
        fmt::format("Invalid request: code must have 1 to {} characters", kMostCodeCharacters));
  if (CountCharacters(task.queue_id) > kLongestQueueId)
    return Invalid(
        fmt::format("Invalid request: queueId has at most {} characters", kLongestQueueId));
  return task;
}

std::string DescribeDeath(Language language, const Ending& ending) {
  const auto* signaled = std::get_if<Signaled>(&ending);
  const char* name = signaled != nullptr ? ::sigabbrev_np(signaled->signal) : nullptr;
  return fmt::format("{} (exit code: {}, signal: {})",
                     language == Language::kPython ? "Python runner exited before result"
                                                   : "Worker crashed during execution",
                     signaled != nullptr ? "null" : std::to_string(std::get<Exited>(ending).code),
                     name != nullptr ? std::string("SIG") + name : "null");
}

std::string MessageFor(Language language, const RunLimits& limits, const RunReport& report) {
  const RunFailure& failure = report.outcome.error();
  if (!report.ending) return failure.message;
  const auto* exceeded = std::get_if<Exceeded>(&*report.ending);
  const auto was = [exceeded](Exceeded limit) { return exceeded != nullptr && *exceeded == limit; };
  if (failure.kind == FailureKind::kMemory && !was(Exceeded::kTotalMemory)) {
    return fmt::format("Memory limit exceeded (RSS: {}MB, limit: {}MB)",
                       report.usage.peak_memory_bytes >> 20U, limits.memory.count);
  }
  if (failure.kind == FailureKind::kDisk)
    return fmt::format("Temporary file limit exceeded (size: {0}MB, limit: {0}MB)",
                       limits.disk.count);
  if (was(Exceeded::kWallTime))
    return fmt::format("Script execution timed out after {}ms",
                       WholeMilliseconds(limits.timeout - kGraceAfterTimeout));
  if (was(Exceeded::kResultSize))
    return fmt::format("Output too large (limit: {} bytes)", limits.result.bytes());
  if (const Json own = failure.detail["message"]; own.is(Json::Kind::kString)) return own.String();
  return exceeded == nullptr && failure.kind == FailureKind::kCrash
             ? DescribeDeath(language, *report.ending)
             : failure.message;
}

}  // namespace

FastGptOptions::FastGptOptions()
    : modules{
          .python = NamesIn("math cmath decimal fractions random statistics collections array "
                            "heapq bisect queue copy itertools functools operator string re "
                            "difflib textwrap unicodedata codecs datetime time calendar _strptime "
                            "json csv base64 binascii struct hashlib hmac secrets uuid typing abc "
                            "enum dataclasses contextlib pprint weakref numpy pandas matplotlib"),
          .javascript = NamesIn("lodash dayjs moment uuid crypto-js qs url querystring")} {}

FastGptApi::FastGptApi(Router& router, RunService& runs, FastGptOptions options, PlatformKeys keys)
    : runs_(runs),
      options_(std::move(options)),
      keys_(std::move(keys)),
      limits_(LimitsFor(runs, {.section = "fastgpt",
                               .timeout = options_.timeout + kGraceAfterTimeout,
                               .memory = options_.memory,
                               .result = options_.result})),
      lines_(runs) {
  if (Dialer* dialer = runs.context().dialer) http_.emplace(*dialer, options_.http);
  runner_options_ = {OptionsForRunner(Language::kPython), OptionsForRunner(Language::kJavaScript)};
  const auto add = [&](const char* method, const char* path, const auto& handle) {
    router.Add({.method = method,
                .path = path,
                .authorize =
                    [this](HttpRequest& head) {
                      return Admit(runs_.storage(), keys_, head.BearerToken().value_or(""), head);
                    },
                .handle = handle,
                .refuse = std::bind_front(Refusal, options_.request),
                .max_body{.size = options_.request}});
  };
  add("POST", "/sandbox/js", std::bind_front(&FastGptApi::Run, this, Language::kJavaScript));
  add("POST", "/sandbox/python", std::bind_front(&FastGptApi::Run, this, Language::kPython));
  add("GET", "/sandbox/modules", Always([this] { return Modules(); }));
}

Json FastGptApi::OptionsForRunner(Language language) const {
  JsonWriter json;
  json.BeginObject().Member("timeout_ms", WholeMilliseconds(options_.timeout));
  json.Key("modules").Array(options_.modules.For(language));
  json.Key("http").BeginObject().Member("count", options_.http.requests).Member("port", kProxyPort);
  if (!http_) json.Member("refusal", "this server gives runs no network (network.enabled)");
  return json.EndObject().EndObject().TakeJson();
}

Handled FastGptApi::Run(Language language, HttpRequest http, Respond respond) {
  Task task = TRY(ParseTask(std::move(http.body)));
  if (Trim(task.code).empty()) {
    respond(HttpResponse{.body = FailureBody("Code cannot be empty")});
    return nullptr;
  }
  const std::size_t index = std::to_underlying(language);
  RunRequest request{
      .project = std::any_cast<Project>(std::move(http.caller)),
      .language = language,
      .code = std::move(task.code),
      .inputs = std::move(task.variables),
      .has_network = http_.has_value(),
      .convention =
          Convention{.name = "fastgpt", .label = "fastgpt", .options = runner_options_.at(index)},
      .limits = limits_,
      .on_connection = http_ ? http_->ForOneRun() : nullptr};
  std::vector<Lines::Line> lines{
      {"queue/" + task.queue_id, task.queue_id.empty() ? 0 : options_.queue_id_concurrency},
      {std::string(NameOf(language)), options_.pool_size}};
  return lines_.Submit(
      std::move(request), std::move(lines), tallies_.at(index),
      [this, language, respond = std::move(respond)](const Result<RunReport>& report) mutable {
        if (!report) return respond(std::unexpected(report.error()));
        respond(HttpResponse{
            .body = report->outcome
                        ? fmt::format(R"({{"success":true,"data":{}}})", report->outcome->text())
                        : FailureBody(MessageFor(language, limits_, *report))});
      });
}

HttpResponse FastGptApi::Modules() const {
  JsonWriter json;
  json.BeginObject().Member("success", true).Key("data").BeginObject();
  json.Key("js").Array(options_.modules.javascript).Key("python").Array(options_.modules.python);
  json.Key("builtinGlobals").Array(std::array{"SystemHelper.httpRequest"});
  return {.body = json.EndObject().EndObject().Take()};
}

HttpResponse FastGptApi::Health() const {
  const std::set<Language>& missing = runs_.context().missing_languages;
  const std::uint64_t size =
      options_.pool_size > 0 ? options_.pool_size : runs_.admission().concurrency;
  JsonWriter json;
  json.BeginObject()
      .Member("status", missing.empty() ? "ok" : "degraded")
      .Key("pools")
      .BeginObject();
  for (const auto& [name, language] :
       {std::pair{"js", Language::kJavaScript}, {"python", Language::kPython}}) {
    const Lines::Tally& tally = tallies_.at(std::to_underlying(language));
    const std::uint64_t total = missing.contains(language) ? 0 : size;
    const std::uint64_t busy = std::min(tally.running, total);
    json.Key(name)
        .BeginObject()
        .Member("total", total)
        .Member("idle", total - busy)
        .Member("busy", busy);
    json.Member("warming", 0).Member("queued", tally.waiting + tally.running - busy);
    json.Member("poolSize", size).Member("ready", total > 0).EndObject();
  }
  return {.status = missing.empty() ? 200U : 503U, .body = json.EndObject().EndObject().Take()};
}

}  // namespace sandlot
