#include "run/invocation.h"

#include "base/text.h"
#include "run/verdict.h"

namespace sandlot {
namespace {

void WriteTypes(JsonWriter& job, std::string_view key, const std::vector<Field>& fields) {
  job.Key(key).BeginObject();
  for (const Field& field : fields) job.Member(field.name, NameOf(field.type));
  job.EndObject();
}

bool UsesProxy(const RunContext& context, const RunRequest& request) {
  return request.has_network && !context.BackendOf(request).is_hosted();
}

void WriteSurroundings(JsonWriter& job, const RunContext& context, const RunRequest& request,
                       std::map<std::string, std::string> environment) {
  environment.insert(request.environment.begin(), request.environment.end());
  if (UsesProxy(context, request) && !request.on_connection) {
    const std::string& certificates = context.dialer->policy().certificates();
    job.Key("network").BeginObject().Member("certificates", certificates).EndObject();
    for (auto& [name, value] : ProxyEnvironment()) environment[name] = std::move(value);
    if (!certificates.empty()) {
      for (const char* name : kCertificateVariables) {
        environment[name] = "/sandbox/code/certificates.pem";  // The runner writes it.
      }
    }
  }
  if (!environment.empty()) {
    job.Key("environment").BeginObject();
    for (const auto& [name, value] : environment) job.Member(name, value);
    job.EndObject();
  }
  if (const auto& modules = context.modules.For(request.language); !modules.empty()) {
    job.Key("modules").Array(modules);
  }
}

std::unique_ptr<EgressProxy> MakeProxy(const RunContext& context, const RunRequest& request) {
  if (!UsesProxy(context, request)) return nullptr;
  auto proxy = std::make_unique<EgressProxy>(*context.dialer);
  if (request.on_connection) proxy->Divert(request.on_connection);
  return proxy;
}

}  // namespace

Invocation::Invocation(const RunContext& context, const RunRequest& request,
                       const PreparedRun& prepared, Console::OnText on_text, Done done)
    : context_(context),
      request_(request),
      prepared_(prepared),
      console_(prepared.masker, context.LimitsOf(request).console_characters, std::move(on_text)),
      files_(request.convention ? nullptr : context.files, prepared.files, context.limits),
      proxy_(MakeProxy(context, request)),
      done_(std::move(done)),
      job_(context.BackendOf(request).Start(
          MakeJob(), [this](Result<Execution> execution) { Finish(std::move(execution)); })) {}

Job Invocation::MakeJob() {
  constexpr std::size_t kHintBytes = 100'000;
  const RunLimits& limits = context_.LimitsOf(request_);
  JsonWriter payload;
  payload.BeginObject().Key("convention");
  if (const auto& convention = request_.convention) {
    payload.Value(convention->name).Member("options", convention->options);
  } else {
    payload.Value(request_.language == Language::kPython ? "typed_run" : "named_main");
  }
  const bool is_hosted = context_.BackendOf(request_).is_hosted();
  if (!is_hosted) payload.Member("code", WithoutByteOrderMark(request_.code));
  payload.Member("max_depth", limits.nesting_depth);
  WriteTypes(payload, "input_types", request_.input_fields);
  WriteTypes(payload, "output_types", request_.output_fields);
  WriteSurroundings(payload, context_, request_, prepared_.secrets);
  payload.Member("inputs", prepared_.guest_inputs).EndObject();
  Job job{.language = request_.language,
          .code = request_.convention && request_.code.empty()
                      ? request_.convention->hint
                      : request_.code.substr(0, kHintBytes),
          .payload = payload.Take(),
          .folder = request_.folder,
          .timeout = request_.timeout.value_or(limits.timeout),
          .limits = request_.limits,
          .has_network = request_.has_network,
          .listener = this,
          .project = request_.project.name};
  if (is_hosted) {
    job.source = WithoutByteOrderMark(request_.code);
    job.is_on_own_cloud = request_.IsOnOwnCloud();
    // A door that takes the connections itself allows no others.
    job.has_network = request_.has_network && !request_.on_connection;
  }
  for (const PlacedFile& input : prepared_.files) {
    job.files.push_back({.path = input.path, .size = input.file.size, .open = [this, &input] {
                           return prepared_.open_file(input.file.id);
                         }});
  }
  return job;
}

void Invocation::AddTraces(RunReport& report) {
  console_.Close();
  report.stdout_text = console_.text(ConsoleStream::kStdout);
  report.stderr_text = console_.text(ConsoleStream::kStderr);
  report.truncated = console_.truncated();
  if (!proxy_) return;
  for (std::string& why : report.network.emplace(proxy_->usage()).refusals) {
    why = prepared_.masker.Mask(why);
  }
  proxy_->Close();
}

RunReport Invocation::ReportSoFar(RunFailure failure) {
  RunReport report{.outcome = std::unexpected(std::move(failure)), .usage = job_->UsageSoFar()};
  AddTraces(report);
  return report;
}

void Invocation::Finish(Result<Execution> execution) {
  Done done = std::move(done_);
  if (!execution) return done(std::unexpected(execution.error()), {});
  RunReport report{.usage = execution->usage};
  AddTraces(report);
  Judge({.request = request_,
         .limits = context_.LimitsOf(request_),
         .masker = prepared_.masker,
         .files = files_},
        *std::move(execution), report);
  std::vector<NewFile> files = report.outcome ? files_.TakeNew() : std::vector<NewFile>();
  done(std::move(report), std::move(files));
}

}  // namespace sandlot
