#include "run/run_service.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "base/text.h"
#include "run/verdict.h"

namespace sandlot {
namespace {

Result<> CheckLimits(const RunRequest& request, const RunLimits& limits) {
  if (const std::size_t size = CountCharacters(request.code); size > limits.code_characters) {
    return Fail(fmt::format("the code has {} characters; the limit is {} (limits.code_characters)",
                            size, limits.code_characters),
                ErrorKind::kTooLarge);
  }
  if (request.timeout && (*request.timeout <= Seconds() || *request.timeout > limits.max_timeout)) {
    return Fail(fmt::format("timeout_seconds must be above 0 and at most {:g} "
                            "(limits.max_timeout_seconds)",
                            limits.max_timeout.count()),
                ErrorKind::kInvalidRequest);
  }
  return {};
}

void WriteTypes(JsonWriter& job, std::string_view key, const std::vector<Field>& fields) {
  job.Key(key).BeginObject();
  for (const Field& field : fields) job.Member(field.name, NameOf(field.type));
  job.EndObject();
}

Job MakeJob(const RunRequest& request, const Json& inputs, const RunLimits& limits) {
  JsonWriter payload;
  payload.BeginObject()
      .Member("convention", request.language == Language::kPython ? "typed_run" : "named_main")
      .Member("code", WithoutByteOrderMark(request.code))
      .Member("max_depth", limits.nesting_depth);
  WriteTypes(payload, "input_types", request.input_fields);
  WriteTypes(payload, "output_types", request.output_fields);
  payload.Member("inputs", inputs).EndObject();
  return {.language = request.language,
          .code = request.code,
          .payload = payload.Take(),
          .timeout = request.timeout.value_or(limits.timeout)};
}

void LogRun(std::string_view id, Language language, const Result<RunReport>& report) {
  if (!report && report.error().kind != ErrorKind::kUnavailable) return;  // The door logs refusals.
  Log line(report ? LogLevel::kInfo : LogLevel::kError, "run");
  line.With("id", id).With("language", NameOf(language));
  if (!report) {
    line.With("cause", report.error().message);
    return;
  }
  line.With("outcome", report->outcome ? "ok" : NameOf(report->outcome.error().kind))
      .With("wall_ms", report->usage.wall.count())
      .With("cpu_ms", report->usage.cpu.count());
}

}  // namespace

class RunService::Run final : public Operation {
 public:
  Run(RunService& service, RunRequest request, Done done)
      : service_(service), request_(std::move(request)), done_(std::move(done)) {
    if (const Result<> entered = Enter(); !entered) FinishSoon(std::unexpected(entered.error()));
  }
  ~Run() override {
    if (done_) Log(LogLevel::kInfo, "run").With("id", id_).With("outcome", "abandoned");
  }

 private:
  Result<> Enter() {
    const RunLimits& limits = service_.limits_;
    TRY(CheckLimits(request_, limits));
    Conforming inputs = std::exchange(request_.inputs, Json());
    if (!request_.input_fields.empty()) {
      inputs = BindInputs(*inputs, request_.input_fields, limits.nesting_depth);
    }
    if (!inputs) {
      RunFailure failure = FieldFailure(FailureKind::kInvalidInput, std::move(inputs).error());
      FinishSoon(RunReport{.outcome = std::unexpected(std::move(failure))});
      return {};
    }
    job_ = MakeJob(request_, *inputs, limits);
    request_.input_fields.clear();  // Their defaults would keep the whole request in memory.
    ticket_ = TRY(service_.admission_.Enter(job_.payload.size(), [this] { Start(); }));
    if (ticket_->admitted()) Start();
    return {};
  }

  void Start() {
    sandbox_ = service_.backend_.Start(std::move(job_), [this](Result<Execution> execution) {
      if (execution) {
        Finish(Judge(request_, service_.limits_, *std::move(execution)));
      } else {
        Finish(std::unexpected(execution.error()));
      }
    });
  }

  void FinishSoon(Result<RunReport> report) {
    soon_.emplace(service_.loop_).Start({}, [this, report = std::move(report)]() mutable {
      Finish(std::move(report));
    });
  }

  void Finish(Result<RunReport> report) {
    if (report) report->id = id_;
    LogRun(id_, request_.language, report);
    ticket_.reset();
    std::exchange(done_, nullptr)(std::move(report));
  }

  RunService& service_;
  std::string id_ = "run_" + RandomHex(12);
  RunRequest request_;
  Done done_;
  Job job_;
  std::optional<Timer> soon_;
  std::unique_ptr<Admission::Ticket> ticket_;
  std::unique_ptr<Operation> sandbox_;
};

std::unique_ptr<Operation> RunService::Submit(RunRequest request, Done done) {
  return std::make_unique<Run>(*this, std::move(request), std::move(done));
}

Result<RunReport> RunService::RunAndWait(RunRequest request) {
  Result<RunReport> answer = Fail("interrupted", ErrorKind::kUnavailable);
  const auto run = Submit(std::move(request), [this, &answer](Result<RunReport> report) {
    answer = std::move(report);
    loop_.Stop();
  });
  loop_.Run();
  return answer;
}

}  // namespace sandlot
