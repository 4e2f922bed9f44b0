// Named volumes: disks that belong to a project, which its workspaces mount and which outlive them.
// Each is recorded before it is made and until it is gone, so a crash leaves none behind.
#pragma once

#include "workspace/context.h"

namespace sandlot {

struct Volume {
  std::string id;  // The name of its disk.
  std::string name;
  std::string backend;
  MiB size;
  WallTime created_at;
  bool is_made = false;
};

class Volumes {
 public:
  using Started = Result<std::unique_ptr<Operation>>;

  Volumes(const WorkspaceContext& context, Storage& storage)
      : context_(context), storage_(storage) {}

  // Fails with kNotFound.
  Result<Volume> Get(const std::string& project, const std::string& name) const;
  Result<std::vector<Volume>> List(const std::string& project) const;  // It blocks.

  struct Ensured {
    Volume volume;
    bool is_new = false;
  };
  // It has at least `size`, and what a workspace has by default. None calls back before it returns.
  Started Ensure(const std::string& project, const std::string& name, MiB size,
                 Done<Ensured> done) const;

  // Succeeds if there is none, and fails with kConflict while a workspace has it among its mounts.
  Started Delete(const std::string& project, const std::string& name, Done<> done) const;

  // Finishes the deletions that were cut short.
  std::unique_ptr<Operation> Sweep(Done<> done) const;

 private:
  std::unique_ptr<Operation> RemoveAll(std::function<Result<std::vector<Volume>>()> choose,
                                       Done<> done) const;

  const WorkspaceContext& context_;
  Storage& storage_;
};

}  // namespace sandlot
