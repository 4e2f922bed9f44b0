#include "api/dify/dify_api.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr int kKilled = -1;

HttpResponse Envelope(unsigned status, int code, std::string_view message, const Json& data = {}) {
  JsonWriter json;
  json.BeginObject().Member("code", code).Member("message", message).Member("data", data);
  return {.status = status, .body = json.EndObject().Take()};
}

HttpResponse Success(const Json& data) { return Envelope(200, 0, "success", data); }

// Dify shows the message only if the status is 200.
HttpResponse DifyRefusal(const Error& error) {
  const unsigned status = ErrorResponse(error).status;
  if (error.kind == ErrorKind::kUnauthorized) return {.status = status, .content_type = ""};
  if (error.kind == ErrorKind::kBusy) return Envelope(503, -503, "Too many requests");
  if (error.kind == ErrorKind::kInvalidRequest) return Envelope(400, -400, ToUtf8(error.message));
  return Envelope(200, status < 500 ? -400 : -500, ToUtf8(error.message));
}

struct Order {
  std::string language;
  std::string code;
  std::string preload;
  std::string enable_network;

  // Go takes names in any case.
  std::string* Find(std::string_view given) {
    const std::string name = AsciiLower(given);
    if (name == "language") return &language;
    if (name == "code") return &code;
    if (name == "preload") return &preload;
    return name == "enable_network" ? &enable_network : nullptr;
  }

  void TakeForm(const HttpHeaders& form) {
    for (const auto& [name, value] : form) {
      if (std::string* field = Find(name)) *field = ToUtf8(value);
    }
  }

  Result<> TakeJson(const Json& json) {
    for (auto members = json.Items(); const auto member = members.Next();) {
      std::string* field = Find(member->name);
      if (field == nullptr || member->value.is(Json::Kind::kNull)) continue;
      const Json::Kind kind = field == &enable_network ? Json::Kind::kBoolean : Json::Kind::kString;
      if (!member->value.is(kind))
        return Invalid(fmt::format("{} must be {}", member->name, Describe(kind)));
      *field =
          field == &enable_network ? std::string(member->value.text()) : member->value.String();
    }
    return {};
  }
};

Result<Order> ParseOrder(HttpRequest& http, bool needs_code) {
  Order order;
  order.TakeForm(http.Query());
  if (AsciiLower(http.Header("content-type")).contains("json") || http.body.starts_with('{')) {
    const Result<Json> json = http.body.empty() ? Json() : ParsePlatformJson(std::move(http.body));
    if (!json) return Invalid("the body is not JSON: " + json.error().message);
    TRY(order.TakeJson(*json));
  } else {
    order.TakeForm(DecodeForm(std::move(http.body)));
  }
  if (order.language.empty()) return Invalid("language is required");
  if (needs_code && order.code.empty()) return Invalid("code is required");
  return order;
}

// An order in a language that the route takes, or else the answer to give.
std::expected<Order, HttpResponse> TakeOrder(HttpRequest& http, bool is_run) {
  Result<Order> order = ParseOrder(http, is_run);
  if (!order) {
    HttpResponse refusal = DifyRefusal(order.error());
    if (http.Header("content-type") != "application/json") refusal.status = 200;
    return std::unexpected(std::move(refusal));
  }
  if (order->language == "python3" || (is_run && order->language == "nodejs"))
    return *std::move(order);
  return std::unexpected(DifyRefusal(Invalid("unsupported language").error()));
}

struct Exit {
  int code = 0;
  std::string note;  // The sandbox's own.
};

Exit ExitOf(const RunReport& report, const RunLimits& limits) {
  // A result that is cut would pass for another.
  if (report.truncated && CountCharacters(report.stdout_text) > limits.console_characters) {
    return {kKilled, fmt::format("stdout has more than {} characters (dify.result_mib)",
                                 limits.console_characters)};
  }
  if (report.outcome) return {};
  const RunFailure& failure = report.outcome.error();
  const Ending ending = report.ending.value_or(Signaled{});
  if (const auto* limit = std::get_if<Exceeded>(&ending);
      limit != nullptr && *limit == Exceeded::kWallTime)
    return {kKilled, "timeout"};
  if (const auto* exited = std::get_if<Exited>(&ending);
      exited != nullptr && failure.kind == FailureKind::kCrash)
    return {exited->code};
  const bool is_its_own =
      failure.kind == FailureKind::kException || failure.kind == FailureKind::kSyntax;
  const std::optional<int> code = ParseNumber<int>(failure.detail["exit_code"].text());
  return {code.value_or(kKilled), is_its_own && code ? "" : failure.message};
}

HttpResponse AnswerFor(const RunReport& report, const RunLimits& limits) {
  const Exit exit = ExitOf(report, limits);
  std::string error;
  if (exit.code != 0) {
    error = fmt::format("process exited with code {}", exit.code);
    if (!exit.note.empty()) error += fmt::format("\nerror: {}\n", exit.note);
    if (!report.stderr_text.empty()) error += (exit.note.empty() ? "\n" : "") + report.stderr_text;
  }
  JsonWriter data;
  data.BeginObject().Member("stdout", report.stdout_text).Member("stderr", report.stderr_text);
  return Success(data.Member("error", error).Member("exit_code", exit.code).EndObject().TakeJson());
}

void WriteDependency(JsonWriter& json, std::string_view requirement) {
  std::size_t sign = requirement.size();
  for (const char* known : {"==", ">=", "<=", "~="}) sign = std::min(sign, requirement.find(known));
  const std::string_view version = requirement.substr(std::min(sign + 2, requirement.size()));
  json.BeginObject()
      .Member("name", Trim(requirement.substr(0, sign)))
      .Member("version", Trim(version))
      .EndObject();
}

}  // namespace

DifyApi::DifyApi(Router& router, RunService& runs, const DifyOptions& options, PlatformKeys keys,
                 DifyPackages packages)
    : runs_(runs),
      options_(options),
      keys_(std::move(keys)),
      packages_(std::move(packages)),
      limits_(LimitsFor(runs, {.section = "dify",
                               .timeout = options.timeout,
                               .memory = options.memory,
                               .result = options.result})),
      lines_(runs) {
  limits_.console_characters = options.result.bytes();
  const auto add = [&](const char* method, const char* path, auto handle) {
    router.Add({.method = method,
                .path = path,
                .authorize =
                    [this](HttpRequest& head) {
                      return Admit(runs_.storage(), keys_, head.Header("x-api-key"), head);
                    },
                .handle = handle,
                .refuse = DifyRefusal,
                .max_body{.size = options.request, .setting = "dify.request_mib"}});
  };
  const auto for_python = [](auto answer) {
    return [answer](HttpRequest http, Respond respond) -> Handled {
      auto order = TakeOrder(http, /*is_run=*/false);
      respond(order ? answer() : std::move(order).error());
      return nullptr;
    };
  };
  add("POST", "/v1/sandbox/run", std::bind_front(&DifyApi::Run, this));
  add("GET", "/v1/sandbox/dependencies", for_python([this] { return Dependencies(false); }));
  add("GET", "/v1/sandbox/dependencies/refresh", for_python([this] { return Dependencies(true); }));
  add("POST", "/v1/sandbox/dependencies/update", for_python([this] { return Update(); }));
}

Handled DifyApi::Run(HttpRequest http, Respond respond) {
  auto order = TakeOrder(http, /*is_run=*/true);
  if (!order) {
    respond(std::move(order).error());
    return nullptr;
  }
  if (options_.requests > 0 && tally_.waiting + tally_.running >= options_.requests)
    return Fail("there are too many (dify.requests)", ErrorKind::kBusy);
  const std::string wish = AsciiLower(order->enable_network);
  JsonWriter options;
  options.BeginObject().Member("preload", options_.preload ? order->preload : "").EndObject();
  RunRequest request{
      .project = std::any_cast<Project>(std::move(http.caller)),
      .language = order->language == "python3" ? Language::kPython : Language::kJavaScript,
      .code = std::move(order->code),
      // Dify asks for it even for a template, so where there is none the run does without.
      .has_network =
          (wish == "true" || wish == "t" || wish == "1") && runs_.context().dialer != nullptr,
      .convention = Convention{.name = "script",
                               .label = "dify",
                               .options = options.TakeJson(),
                               .prints_result = true},
      .limits = limits_};
  return lines_.Submit(
      std::move(request), {{"workers", options_.workers}}, tally_,
      [this, respond = std::move(respond)](const Result<RunReport>& report) mutable {
        respond(report ? Result<HttpResponse>(AnswerFor(*report, limits_))
                       : std::unexpected(report.error()));
      });
}

HttpResponse DifyApi::Dependencies(bool is_refresh) const {
  if (const Result<> present = is_refresh ? packages_.check() : Result<>(); !present) {
    Log(LogLevel::kWarning, "refresh_refused").With("cause", ToUtf8(present.error().message));
    return Success(Json());
  }
  JsonWriter json;
  json.BeginObject().Key("dependencies").BeginArray();
  for (const char* name : {"jinja2", "httpx", "requests"}) WriteDependency(json, name);
  for (const std::string& requirement : packages_.requirements)
    WriteDependency(json, ToUtf8(requirement));
  return Success(json.EndArray().EndObject().TakeJson());
}

HttpResponse DifyApi::Update() const {
  const Result<> present = packages_.check();
  return present ? Success(Json::FromTrustedText("{}"))
                 : Envelope(200, -500, ToUtf8(present.error().message));
}

}  // namespace sandlot
