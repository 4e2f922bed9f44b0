// Takes the steps of lifecycle.h for one workspace, and holds what they boot. It decides nothing.
#pragma once

#include "workspace/computer.h"

namespace sandlot {

// Another workspace's files, for a chat's directory of this one.
struct Inflow {
  StoredArchive archive;
  std::string chat;
};

class Steps {
 public:
  // What the steps need besides the record.
  struct Orders {
    Provisions provisions;
    std::string draft_image;
    Inflow inflow;
  };

  struct Listener {
    std::function<void(const std::string& cause)> on_agent_lost;
    std::function<void()> on_progress;
  };

  // The steps write what they learn to `record`.
  Steps(const WorkspaceContext& context, WorkspaceRecord& record, Listener listener)
      : context_(context), record_(record), listener_(std::move(listener)) {}

  // Never calls back before it returns.
  void Take(Step step, Orders orders, Done<> done);

  // Drops the step that is being taken, and the channel. An agent ends with that.
  void Abandon(const Error& for_callers);

  Computer* computer() const { return computer_.get(); }  // Null unless it is booted.

 private:
  using Started = Result<std::unique_ptr<Operation>>;
  using Order = WorkspaceBackend::Started (WorkspaceBackend::*)(const std::string&, Done<>);

  void Plan(Step step);
  void Add(Order order, const Disk& disk);
  void AddMakeDisk(const Disk& disk, const std::string& image);
  void AddBoot(const Disk& disk, const std::string& image);
  void AddHalt(const Disk& disk);
  void AddRemoval(Disk& disk);
  void AddOnComputer(std::function<Started(Computer&, Done<>)> use);
  void AddWork(std::function<Result<>()> work);
  void AddPrepare();
  void AddPack();
  void AddUnpack(const StoredArchive& archive, const Json& call);
  void AddTrial();
  void Disconnect(const Error& for_callers);
  void NoteProgress(std::uint64_t bytes) const;

  const WorkspaceContext& context_;
  WorkspaceRecord& record_;
  Listener listener_;
  Orders orders_;
  std::unique_ptr<Computer> computer_;
  std::unique_ptr<Sequence> sequence_;
};

}  // namespace sandlot
