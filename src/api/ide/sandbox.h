// A workspace, as all the sockets that are open to it see it.
#pragma once

#include "api/ide/context.h"
#include "base/json_writer.h"

namespace sandlot::ide {

class Sandbox {
 public:
  // Each socket keeps one of these pointers, and only so many are given out.
  static Result<std::shared_ptr<Sandbox>> Join(ProxyContext& context, const std::string& workspace);

  Sandbox(ProxyContext& context, std::string workspace)
      : context_(context), workspace_(std::move(workspace)) {}

  // As in workspace/calls.h. `members` is an object that has been begun and not ended.
  Result<std::unique_ptr<Stream>> Call(std::string_view name, JsonWriter& members) const;

  // Null while someone else holds it.
  std::unique_ptr<Operation> TakeTurnToSave();

  ProxyContext& context() const { return context_; }
  std::uint64_t largest_file() const { return largest_file_; }
  const std::string& directory() const { return directory_; }  // Where commands start.

 private:
  ProxyContext& context_;
  std::string workspace_;
  std::uint64_t largest_file_ = 0;
  std::string directory_;
  std::weak_ptr<bool> turn_to_save_;
};

}  // namespace sandlot::ide
