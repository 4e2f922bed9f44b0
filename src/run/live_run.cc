#include "run/live_run.h"

#include "base/holder.h"
#include "base/log.h"
#include "run/report_json.h"

namespace sandlot {
namespace {

// The outputs, and the other files as `files` unless an output has that name.
Json NodeValues(const RunReport& report, const Json& outputs) {
  if (report.files.empty() || !outputs["files"].is(Json::Kind::kNull)) return outputs;
  JsonWriter values;
  WriteFiles(values.BeginObject().Splice(outputs), report.files);
  return values.EndObject().TakeJson();
}

Result<> Store(const Storage& storage, const RunRequest& request, const RunReport& report,
               std::span<const NewFile> files) {
  return storage.files().Keep(request.project.name, files, [&] {
    if (request.node_id.empty()) return Result<>();
    return storage.variables().Put(request.Execution(), CodeNode(request.node_id),
                                   NodeValues(report, *report.outcome));
  });
}

}  // namespace

LiveRun::LiveRun(RunService& service, RunRequest request)
    : service_(service),
      request_(std::make_shared<const RunRequest>(std::move(request))),
      record_(RunRecord::Begin(NewId(kRunIdPrefix) + service.storage_.replicas().id(), *request_,
                               Now())) {}

Result<> LiveRun::Enter() {
  const std::size_t bytes = request_->code.size() + request_->inputs.document_size();
  ticket_ = TRY(service_.admission_.Enter(request_->project, bytes, [this] { StartIfReady(); }));
  if (!request_->is_asynchronous) {
    StartIfReady();
    return {};
  }
  const auto on_written = [this](const Result<>& written) {
    const auto accepted = accepted_.lock();
    if (accepted)
      (*accepted)(written ? Result<RunRecord>(record_) : std::unexpected(written.error()));
    if (!written) {
      service_.live_.erase(service_.live_.find(record_.id));
      return;
    }
    is_on_record_ = true;
    if (is_ending_) return Conclude(Stopped("it was cancelled"), {});
    StartIfReady();
  };
  step_ = service_.storage_.workers().Run(
      [&history = service_.history_, record = record_] { return history.Write(record); },
      on_written);
  return {};
}

std::unique_ptr<Operation> LiveRun::WhenDone(RunService::Done done) {
  return Hold(std::move(done), done_);
}

std::unique_ptr<Operation> LiveRun::WhenAccepted(RunService::Found accepted) {
  return Hold(std::move(accepted), accepted_);
}

void LiveRun::StartIfReady() {
  if (!ticket_->admitted() || is_on_record_ != request_->is_asynchronous) return;
  waited_ = Clock::now() - arrival_;
  record_.status = "running";
  const auto prepare = [request = request_, &limits = service_.limits(),
                        &storage = service_.storage_] {
    ValueFinder values = StoredValues(storage, request->Execution());
    return Prepare(*request, limits, storage, values);
  };
  if (!NeedsStorage(*request_)) return OnPrepared(prepare());
  step_ = service_.storage_.workers().Run(prepare, std::bind_front(&LiveRun::OnPrepared, this));
}

void LiveRun::OnPrepared(Result<PreparedRun> prepared) {
  if (!prepared) return Conclude(std::unexpected(prepared.error()), {});
  PreparedRun& ready = prepared_.emplace(*std::move(prepared));
  if (!ready.problems.empty()) {
    RunReport report{.outcome = std::unexpected(
                         FieldFailure(FailureKind::kInvalidInput, std::move(ready.problems)))};
    MaskFailure(ready.masker, report.outcome.error());
    // We may still be within Submit.
    soon_.emplace(service_.loop_).Start({}, [this, report] { Conclude(report, {}); });
    return;
  }
  const auto on_text = [this](ConsoleStream stream, std::string_view text) {
    for (const auto& entry : watchers_) {
      if (const auto watcher = entry.lock()) watcher->on_text(stream, text);
    }
  };
  invocation_ = std::make_unique<Invocation>(service_.context_, *request_, ready, on_text,
                                             std::bind_front(&LiveRun::Conclude, this));
}

void LiveRun::Conclude(Result<RunReport> report, std::vector<NewFile> files) {
  is_ending_ = true;
  const bool has_succeeded = report && report->outcome;
  if (!has_succeeded || (files.empty() && request_->node_id.empty())) {
    return Finish(std::move(report));
  }
  auto store = [&storage = service_.storage_, request = request_, report = *std::move(report),
                files = std::move(files)]() mutable -> Result<RunReport> {
    Result<> stored = Store(storage, *request, report, files);
    if (Is(stored, ErrorKind::kUnavailable)) {
      stored.error().message.insert(0, "the code has run, but its results are not stored: ");
      stored.error().is_after_effects = true;
    }
    TRY(stored);
    return std::move(report);
  };
  step_ =
      service_.storage_.workers().Run(std::move(store), std::bind_front(&LiveRun::Finish, this));
}

void LiveRun::Finish(Result<RunReport> report) {
  const auto self = service_.live_.extract(record_.id);
  Close(report);
  if (const auto done = done_.lock()) (*done)(std::move(report));
}

void LiveRun::Close(Result<RunReport>& report) {
  std::optional<RunReport> of_error;
  if (report) {
    report->id = record_.id;
  } else {
    RunFailure failure = FailureOf(report.error());
    of_error = invocation_ ? invocation_->ReportSoFar(std::move(failure))
                           : RunReport{.outcome = std::unexpected(std::move(failure))};
  }
  const RunReport& told = of_error ? *of_error : *report;
  Log line(report ? LogLevel::kInfo : LogLevel::kWarning, "run");
  line.With("id", record_.id).With("project", record_.project).With("language", record_.language);
  line.With("outcome", told.OutcomeName());
  line.With("wall_ms", told.usage.wall.count()).With("cpu_ms", told.usage.cpu.count());
  if (!report && report.error().kind != ErrorKind::kNotFound) {
    line.With("cause", report.error().message);
  }
  service_.metrics_.Count(request_->language, told, waited_);
  service_.recent_.Count(record_.project, told, waited_, Now());
  service_.recent_.NoteQueue(record_.project, service_.LoadOf(record_.project).queued, Now());
  if (told.ending || told.usage.wall > Seconds())
    service_.usage_.Add(record_.project, request_->IsOnOwnCloud(), told.usage);
  ticket_.reset();

  History& history = service_.history_;
  const bool is_kept = history.options().enabled || request_->is_asynchronous;
  if (!is_kept && watchers_.empty()) return;
  record_.Complete(*request_, prepared_ ? &*prepared_ : nullptr, told, history.options());
  if (is_kept) history.Add(record_, request_->is_asynchronous);
  for (const auto& entry : std::exchange(watchers_, {})) {
    if (const auto watcher = entry.lock()) watcher->on_end(record_);
  }
}

RunReport LiveRun::Stopped(std::string_view why) {
  RunFailure failure{.kind = FailureKind::kCancelled,
                     .message = "the run was stopped: " + std::string(why)};
  if (service_.is_stopping_) {
    failure = {.kind = FailureKind::kInterrupted, .message = "the run was stopped with the daemon"};
  }
  if (invocation_) return invocation_->ReportSoFar(std::move(failure));
  return {.outcome = std::unexpected(std::move(failure))};
}

void LiveRun::Cancel(std::string_view why) {
  // The record that is being written must not land after the one that ends the run.
  const bool is_going_on_record = is_on_record_ != request_->is_asynchronous;
  if (std::exchange(is_ending_, true) || is_going_on_record) return;
  Finish(Stopped(why));
}

std::unique_ptr<Operation> LiveRun::Watch(RunWatcher watcher) {
  for (const ConsoleStream stream : {ConsoleStream::kStdout, ConsoleStream::kStderr}) {
    if (invocation_) watcher.on_text(stream, invocation_->console().text(stream));
  }
  std::erase_if(watchers_, [](const auto& entry) { return entry.expired(); });
  return Hold(std::move(watcher), watchers_.emplace_back());
}

RunRecord LiveRun::Snapshot() const {
  RunRecord record = record_;
  if (!invocation_) return record;
  JsonWriter details;
  details.BeginObject().Member("stdout", invocation_->console().text(ConsoleStream::kStdout));
  details.Member("stderr", invocation_->console().text(ConsoleStream::kStderr));
  record.details = details.EndObject().TakeJson();
  return record;
}

}  // namespace sandlot
