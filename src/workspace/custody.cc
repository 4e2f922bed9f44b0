#include "workspace/custody.h"

#include "base/json_writer.h"
#include "base/text.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

constexpr const char* kReachCall = "reach_workspace";
constexpr const char* kAgentCall = "call_workspace";
constexpr const char* kPeekCall = "peek_at_workspace";

std::unexpected<Error> Gone() {
  return Fail("the workspace has been deleted", ErrorKind::kNotFound);
}

Result<WorkspaceRecord> TheRecord(WorkspaceRecords::Records found) {
  if (!found) return std::unexpected(found.error());
  if (found->empty()) return Gone();
  return std::move(found->front());
}

Json DescribeWish(const std::string& id, const Workspace::Wish& wish) {
  JsonWriter json;
  json.BeginObject().Member("id", id).Member("goal", NameOf(wish.goal));
  if (!wish.changes.is(Json::Kind::kNull)) json.Member("changes", wish.changes);
  json.Member("archive", wish.inflow.archive.ToJson()).Member("chat", wish.inflow.chat);
  json.Member("retries_upgrade", wish.retries_upgrade).Member("reason", wish.reason.kind);
  return json.Member("message", wish.reason.message).EndObject().TakeJson();
}

Json DescribeCall(const std::string& id, const Json& call) {
  return JsonWriter().BeginObject().Member("id", id).Member("call", call).EndObject().TakeJson();
}

Workspace::Wish WishIn(const Json& json) {
  return {.goal = FindWorkspaceState(json["goal"].String()).value_or(WorkspaceState::kNew),
          .changes = json["changes"],
          .inflow{StoredArchive::From(json["archive"]), json["chat"].String()},
          .retries_upgrade = json["retries_upgrade"].text() == "true",
          .reason{json["reason"].String(), json["message"].String()}};
}

}  // namespace

Custody::Custody(const WorkspaceContext& context) : context_(context) {
  context.replicas.Serve(kReachCall, std::bind_front(&Custody::ServeReach, this));
  context.replicas.Serve(kAgentCall, [this](const Json& arguments, Stream& stream) -> Started {
    return Splice(stream, TRY(Call(TRY(Find(arguments["id"].String())), arguments["call"])));
  });
  context.replicas.Serve(kPeekCall, [this](const Json& arguments, Stream& stream) -> Started {
    return Splice(stream, TRY(Peek(TRY(Find(arguments["id"].String())), arguments["call"])));
  });
}

Result<> Custody::Recover() {
  if (context_.replicas.id().empty()) {
    std::vector<WorkspaceRecord> records = TRY(context_.reader.Unsettled());
    for (WorkspaceRecord& record : records) Revive(std::move(record));
    return {};
  }
  context_.replicas.Listen({.on_expelled =
                                [this] {
                                  for (const auto& [id, workspace] : LiveWorkspaces(live_))
                                    workspace->Abandon();
                                },
                            .on_departure = [this] { RecoverOrphans(); }});
  RecoverOrphans();
  return {};
}

void Custody::RecoverOrphans() {
  recovering_ = context_.workers.Run(
      std::bind_front(&WorkspaceRecords::ClaimUnsettled, context_.records, context_.replicas.id()),
      [this](const WorkspaceRecords::Names& ids) {
        for (const std::string& id : ids.value_or(std::vector<std::string>())) {
          if (Result<WorkspaceRecord> record = Find(id)) std::ignore = Take(*record);
        }
      });
}

Result<WorkspaceRecord> Custody::Find(const std::string& id) const {
  const auto live = live_.find(id);
  if (live == live_.end()) return TheRecord(context_.reader.WithId(id));
  if (live->second->record().state == WorkspaceState::kDeleted) return Gone();
  return live->second->record();
}

Result<WorkspaceRecord> Custody::Find(const WorkspaceIdentity& identity) const {
  if (const auto id = live_ids_.find(identity); id != live_ids_.end()) {
    if (Result<WorkspaceRecord> live = Find(id->second)) return live;
  }
  return TheRecord(context_.reader.WithIdentity(identity));
}

Result<> Custody::Create(WorkspaceRecord record) {
  record.holder = context_.replicas.id();
  if (record.holder.empty() || TRY(context_.reader.Insert(record))) Revive(std::move(record));
  return {};
}

Result<Workspace*> Custody::Take(WorkspaceRecord& record) {
  if (const auto live = live_.find(record.id); live != live_.end()) return live->second.get();
  const std::string& own = context_.replicas.id();
  if (TRY(context_.replicas.IsOther(record.holder))) return nullptr;
  if (record.holder != own) record = TRY(TheRecord(context_.reader.Claim(record.id, own)));
  return record.holder == own ? &Revive(record) : nullptr;
}

Workspace& Custody::Revive(WorkspaceRecord record) {
  std::shared_ptr<Workspace>& workspace = live_[record.id];
  if (workspace) return *workspace;
  live_ids_[record.identity] = record.id;
  auto forget = [this, id = record.id, identity = record.identity] {
    // If this fails, requests go on coming here, which does no harm.
    if (const WorkspaceRecord& last = live_.at(id)->record(); !last.holder.empty())
      std::ignore = context_.reader.Release(last);
    // A successor may have its identity by now.
    if (const auto found = live_ids_.find(identity);
        found != live_ids_.end() && found->second == id)
      live_ids_.erase(found);
    live_.erase(id);
  };
  workspace = std::make_shared<Workspace>(context_, std::move(record), std::move(forget));
  return *workspace;
}

auto Custody::Reach(WorkspaceRecord record, const Workspace::Wish& wish, Reached done) -> Started {
  if (Workspace* here = TRY(Take(record))) {
    return here->Reach(wish, [here, done = std::move(done)](const Result<>& reached) mutable {
      done(reached, here->record());
    });
  }
  std::unique_ptr<Stream> call =
      TRY(context_.replicas.Call(record.holder, kReachCall, DescribeWish(record.id, wish)));
  // The holder has saved it before it answers.
  return AwaitResult(std::move(call), [this, record, goal = wish.goal,
                                       done = std::move(done)](const Result<Json>& answer) mutable {
    Result<WorkspaceRecord> now = Find(record.id);
    if (Is(now, ErrorKind::kNotFound)) {
      record.state = WorkspaceState::kDeleted;
      record.operation = nullptr;
    }
    Result<> reached = answer ? Result<>() : std::unexpected(answer.error());
    if (reached && !now && goal != WorkspaceState::kDeleted) reached = std::unexpected(now.error());
    done(reached, now ? *now : record);
  });
}

auto Custody::ServeReach(const Json& arguments, Stream& stream) -> Started {
  return Reach(TRY(Find(arguments["id"].String())), WishIn(arguments),
               [&stream](const Result<>& reached, const WorkspaceRecord&) {
                 stream.Finish(reached ? Result<Json>(Json::FromTrustedText("{}"))
                                       : std::unexpected(reached.error()));
               });
}

Result<std::unique_ptr<Stream>> Custody::Call(WorkspaceRecord record, const Json& call) {
  Workspace* here = TRY(Take(record));
  if (here == nullptr)
    return context_.replicas.Call(record.holder, kAgentCall, DescribeCall(record.id, call));
  auto stream = std::make_unique<Stream>();
  here->Open(*stream, call);
  return stream;
}

Result<std::unique_ptr<Stream>> Custody::Peek(const WorkspaceRecord& record, const Json& call) {
  if (const auto live = live_.find(record.id); live != live_.end()) {
    auto stream = std::make_unique<Stream>();
    TRY(live->second->Peek(*stream, call));
    return stream;
  }
  if (!TRY(context_.replicas.IsOther(record.holder)))
    return Fail("the workspace is not running", ErrorKind::kConflict);
  return context_.replicas.Call(record.holder, kPeekCall, DescribeCall(record.id, call));
}

}  // namespace sandlot
