// What the tools have in common. Whatever goes wrong in one is told to the model, as a result.
#pragma once

#include <vector>

#include "api/preview/previews.h"
#include "base/json_writer.h"
#include "workspace/calls.h"

namespace sandlot {

// Whose computer it is. The connection says so, and no tool's argument can.
struct McpCaller {
  Project project;
  WorkspaceIdentity identity;
  std::string chat;  // Whose directory relative paths start from, in a workspace that chats share.
  std::string api_host;
};

struct ToolImage {
  std::string_view mime_type;
  std::string base64;
};

struct ToolOutput {
  std::string text;
  std::vector<ToolImage> images;
  bool is_error = false;
};

class ToolCall;

struct ToolParameter {
  std::string_view name;
  std::string_view type;  // As JSON Schema has it. An array is one of strings.
  std::string description;
  bool is_required = false;
  std::string_view aliases;  // Names that models know from similar tools, with spaces between.
  std::vector<std::string_view> choices;
};

struct Tool {
  enum class Effect : std::uint8_t { kReads, kWrites, kRunsCode };

  void Describe(JsonWriter& json) const;

  // Gives an object with the parameters' own names and types.
  Result<Json> CheckArguments(const Json& given) const;

  std::string_view name;
  std::string_view title;
  std::string description;
  Effect effect = Effect::kReads;
  std::vector<ToolParameter> parameters;
  // Starts work that ends in `Answer`, or fails. The workspace is running by then.
  Result<> (*run)(ToolCall&) = nullptr;
};

// Each group is in the source file of its name.
std::vector<Tool> CodeTools(const WorkspaceOptions& options);
std::vector<Tool> FileTools();
std::vector<Tool> SearchTools();

// One use of a tool. Destroying it ends its command. It never calls back before it is returned.
class ToolCall final : public Operation {
 public:
  ToolCall(WorkspaceService& workspaces, const Previews& previews, McpCaller caller,
           const Tool& tool, const Json& arguments, std::move_only_function<void(ToolOutput)> done);

  Json operator[](std::string_view name) const { return arguments_[name]; }

  // A whole number from `least` up, or `usual` if it is left out.
  Result<std::uint64_t> Count(std::string_view name, std::uint64_t least,
                              std::uint64_t usual) const;

  // Makes one of the agent's calls, in the caller's chat. `members` is an object that is still
  // open.
  Result<std::unique_ptr<Stream>> Open(std::string_view name, JsonWriter& members) const;

  // A step of the tool. Its error, or that of what it waited for, becomes the answer.
  template <class T>
  Done<T> Then(std::move_only_function<Result<>(T)> step) {
    return [this, step = std::move(step)](Result<T> value) mutable {
      const Result<> stepped = value ? step(*std::move(value)) : std::unexpected(value.error());
      if (!stepped) Refuse(stepped.error());
    };
  }

  // Opens a call, sends it any `input`, and gives its result to `step`.
  Result<> Ask(std::string_view name, JsonWriter& members,
               std::move_only_function<Result<>(Json)> step,
               std::optional<std::string_view> input = std::nullopt);
  void Await(std::unique_ptr<Operation> work) { work_ = std::move(work); }

  Result<> Answer(ToolOutput output);
  void Refuse(const Error& error);

  // A path from the agent, as the model may give it back.
  std::string Shown(const Json& path) const;

  WorkspaceService& workspaces() const { return workspaces_; }
  const Previews& previews() const { return previews_; }
  const McpCaller& caller() const { return caller_; }
  const WorkspaceRecord& workspace() const { return workspace_; }

 private:
  Result<> Begin(const Tool& tool, const Json& arguments);

  WorkspaceService& workspaces_;
  const Previews& previews_;
  McpCaller caller_;
  Json arguments_;
  WorkspaceRecord workspace_;
  std::move_only_function<void(ToolOutput)> done_;
  std::unique_ptr<Operation> work_;
};

}  // namespace sandlot
