#include "run/remote_runs.h"

#include "base/text.h"

namespace sandlot {
namespace {

constexpr const char* kRunCall = "run";
constexpr const char* kListCall = "list_runs";
constexpr Seconds kListPatience{2};

using Served = Result<std::unique_ptr<Operation>>;

Json DescribeLive(const RunRecord& record) {
  JsonWriter json;
  json.BeginObject()
      .Member("id", record.id)
      .Member("project", record.project)
      .Member("status", record.status);
  json.Member("language", record.language)
      .Member("execution", record.execution)
      .Member("node", record.node);
  return json.Member("summary", record.summary)
      .Member("details", record.details)
      .EndObject()
      .TakeJson();
}

RunRecord LiveRecordIn(const Json& json) {
  return {.id = json["id"].String(),
          .project = json["project"].String(),
          .status = json["status"].String(),
          .language = json["language"].String(),
          .execution = json["execution"].String(),
          .node = json["node"].String(),
          .summary = json["summary"],
          .details = json["details"]};
}

// What is finished may be too large to send, so the caller reads it from the history.
std::unique_ptr<Operation> FlushAndFinish(RunService& runs, Stream& stream) {
  return runs.storage().workers().Run(
      std::bind_front(&History::Flush, &runs.history()), [&stream](const Result<>& flushed) {
        stream.Finish(flushed ? Result<Json>(Json::FromTrustedText("{}"))
                              : std::unexpected(flushed.error()));
      });
}

class Inquiry final : public Operation {
 public:
  Inquiry(RunService& runs, RunErrand errand, std::string project, std::string id,
          Console::OnText on_text, RunService::Found found)
      : runs_(runs),
        errand_(errand),
        project_(std::move(project)),
        id_(std::move(id)),
        on_text_(std::move(on_text)),
        found_(std::move(found)) {
    ReadHistory(std::bind_front(&Inquiry::AskIfUnfinished, this));
  }

 private:
  void ReadHistory(RunService::Found then) {
    stage_ = runs_.storage().workers().Run(
        std::bind_front(&History::Get, &runs_.history(), project_, id_), std::move(then));
  }

  void AskIfUnfinished(Result<RunRecord> stored) {
    Replicas& replicas = runs_.storage().replicas();
    const std::string replica = id_.substr(std::min(id_.size(), kReplicaInRunId));
    const bool may_be_live = stored ? !stored->is_finished() : Is(stored, ErrorKind::kNotFound);
    if (!may_be_live || !replicas.IsOther(replica).value_or(true)) return Finish(std::move(stored));
    JsonWriter json;
    json.BeginObject()
        .Member("errand", int{std::to_underlying(errand_)})
        .Member("project", project_)
        .Member("id", id_);
    Result<std::unique_ptr<Stream>> call =
        replicas.Call(replica, kRunCall, json.EndObject().TakeJson());
    if (!call) return Finish(std::unexpected(call.error()));
    (*call)->Listen({.on_note =
                         [this](const Json& note) {
                           has_followed_ = true;
                           on_text_(note["is_error"].text() == "true" ? ConsoleStream::kStderr
                                                                      : ConsoleStream::kStdout,
                                    note["text"].String());
                         },
                     .on_result = std::bind_front(&Inquiry::OnAnswer, this)});
    stage_ = *std::move(call);
  }

  void OnAnswer(const Result<Json>& answer) {
    if (!answer) return Finish(std::unexpected(answer.error()));
    const Json& live = *answer;
    if (live["status"].is(Json::Kind::kNull))
      return ReadHistory(std::bind_front(&Inquiry::Finish, this));
    Finish(LiveRecordIn(live));
  }

  void Finish(Result<RunRecord> record) {
    if (record && on_text_ && !has_followed_) {
      on_text_(ConsoleStream::kStdout, record->details["stdout"].String());
      on_text_(ConsoleStream::kStderr, record->details["stderr"].String());
    }
    std::exchange(found_, nullptr)(std::move(record));
  }

  RunService& runs_;
  RunErrand errand_;
  std::string project_;
  std::string id_;
  Console::OnText on_text_;
  RunService::Found found_;
  bool has_followed_ = false;
  std::unique_ptr<Operation> stage_;
};

class Census final : public Operation {
 public:
  Census(RunService& runs, RunFilter filter,
         std::move_only_function<void(std::vector<RunRecord>)> done)
      : filter_(std::move(filter)), done_(std::move(done)), deadline_(runs.loop()) {
    Replicas& replicas = runs.storage().replicas();
    const Json arguments =
        JsonWriter().BeginObject().Member("project", filter_.project).EndObject().TakeJson();
    for (const std::string& id : replicas.Others()) {
      Result<std::unique_ptr<Stream>> call = replicas.Call(id, kListCall, arguments);
      if (!call) continue;
      calls_.emplace_back(*std::move(call))
          ->Listen({.on_note =
                        [this](const Json& note) {
                          if (RunRecord record = LiveRecordIn(note); filter_.Matches(record))
                            found_.push_back(std::move(record));
                        },
                    .on_result =
                        [this](const Result<Json>&) {
                          if (++answers_ == calls_.size()) Finish();
                        }});
    }
    deadline_.Start(calls_.empty() ? Seconds() : kListPatience, [this] { Finish(); });
  }

 private:
  void Finish() {
    deadline_.Cancel();
    calls_.clear();
    std::exchange(done_, nullptr)(std::move(found_));
  }

  RunFilter filter_;
  std::move_only_function<void(std::vector<RunRecord>)> done_;
  Timer deadline_;
  std::vector<std::unique_ptr<Stream>> calls_;
  std::size_t answers_ = 0;
  std::vector<RunRecord> found_;
};

Served AnswerWithLiveRuns(RunService& runs, const Json& arguments, Stream& stream) {
  for (const RunRecord& record : runs.LiveRecords({.project = arguments["project"].String()}))
    stream.Note(DescribeLive(record));
  return FlushAndFinish(runs, stream);
}

Served AnswerAboutRun(RunService& runs, const Json& arguments, Stream& stream) {
  struct Answering final : Operation {
    std::unique_ptr<Operation> finding;
    std::unique_ptr<Operation> flushing;
  };
  auto answering = std::make_unique<Answering>();
  auto found = [&runs, &stream, &flushing = answering->flushing](const Result<RunRecord>& record) {
    if (!record) return stream.Finish(std::unexpected(record.error()));
    if (!record->is_finished()) return stream.Finish(DescribeLive(*record));
    flushing = FlushAndFinish(runs, stream);
  };
  const auto on_text = [&stream](ConsoleStream which, std::string_view text) {
    stream.Note(JsonWriter()
                    .BeginObject()
                    .Member("is_error", which == ConsoleStream::kStderr)
                    .Member("text", text)
                    .EndObject()
                    .TakeJson());
  };
  const std::string project = arguments["project"].String();
  const std::string id = arguments["id"].String();
  const auto errand =
      static_cast<RunErrand>(ParseNumber<int>(arguments["errand"].text()).value_or(0));
  answering->finding = errand == RunErrand::kFollow   ? runs.Follow(project, id, on_text, found)
                       : errand == RunErrand::kCancel ? runs.Cancel(project, id, found)
                                                      : runs.Get(project, id, found);
  return answering;
}

}  // namespace

std::unique_ptr<Operation> AskAfterRun(RunService& runs, RunErrand errand,
                                       const std::string& project, const std::string& id,
                                       Console::OnText on_text, RunService::Found found) {
  return std::make_unique<Inquiry>(runs, errand, project, id, std::move(on_text), std::move(found));
}

std::unique_ptr<Operation> AskForLiveRuns(
    RunService& runs, const RunFilter& filter,
    std::move_only_function<void(std::vector<RunRecord>)> done) {
  return std::make_unique<Census>(runs, filter, std::move(done));
}

void ServeRunsToReplicas(RunService& runs) {
  runs.storage().replicas().Serve(kRunCall, std::bind_front(AnswerAboutRun, std::ref(runs)));
  runs.storage().replicas().Serve(kListCall, std::bind_front(AnswerWithLiveRuns, std::ref(runs)));
}

}  // namespace sandlot
