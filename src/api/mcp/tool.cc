#include "api/mcp/tool.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "channel/agent.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

using Kind = Json::Kind;

constexpr double kLargestCount = 1e15;

Kind KindOfType(std::string_view type) {
  if (type == "string") return Kind::kString;
  if (type == "boolean") return Kind::kBoolean;
  return type == "array" ? Kind::kArray : Kind::kNumber;
}

// Models often put a number or a flag in quotes.
Result<Json> AsParameter(const ToolParameter& parameter, const Json& value) {
  const Kind wanted = KindOfType(parameter.type);
  if (value.is(wanted)) return value;
  if (Result<Json> unquoted = Json::Parse(value.String(), 1); unquoted && unquoted->is(wanted))
    return unquoted;
  return Invalid(fmt::format("{} must be {}, not {}", parameter.name, Describe(wanted),
                             Describe(value.kind())));
}

std::string_view AdviceFor(const Error& error) {
  if (error.kind == ErrorKind::kForbidden && error.message.contains("outside"))
    return ". Use shell for files elsewhere.";
  if (error.kind == ErrorKind::kNotFound && error.message.starts_with("cannot find"))
    return ". Use ls or find to see what is there.";
  if (error.kind == ErrorKind::kWorkspaceFull) return ". Delete files to make room.";
  if (error.kind == ErrorKind::kUnavailable) return ". Try again shortly.";
  return "";
}

}  // namespace

void Tool::Describe(JsonWriter& json) const {
  json.BeginObject().Member("name", name).Member("title", title).Member("description", description);
  json.Key("inputSchema").BeginObject().Member("type", "object").Key("properties").BeginObject();
  std::vector<std::string_view> required;
  for (const ToolParameter& parameter : parameters) {
    json.Key(parameter.name).BeginObject().Member("type", parameter.type);
    if (parameter.type == "array")
      json.Key("items").BeginObject().Member("type", "string").EndObject();
    if (!parameter.choices.empty()) json.Key("enum").Array(parameter.choices);
    json.Member("description", parameter.description).EndObject();
    if (parameter.is_required) required.push_back(parameter.name);
  }
  json.EndObject();
  if (!required.empty()) json.Key("required").Array(required);
  json.EndObject().Key("annotations").BeginObject();
  json.Member("readOnlyHint", effect == Effect::kReads);
  json.Member("destructiveHint", effect != Effect::kReads);
  json.Member("openWorldHint", effect == Effect::kRunsCode).EndObject().EndObject();
}

Result<Json> Tool::CheckArguments(const Json& given) const {
  if (!given.is(Kind::kObject) && !given.is(Kind::kNull))
    return Invalid("the arguments must be an object");
  std::map<std::string_view, Json> checked;
  for (auto items = given.Items(); auto item = items.Next();) {
    const auto parameter = std::ranges::find_if(parameters, [&](const ToolParameter& known) {
      return known.name == item->name || std::ranges::count(Split(known.aliases, ' '), item->name);
    });
    if (parameter == parameters.end()) {
      std::vector<std::string_view> names;
      std::ranges::transform(parameters, std::back_inserter(names), &ToolParameter::name);
      return Invalid(fmt::format("{} has no parameter {}; it takes {}", name, Quoted(item->name),
                                 names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "))));
    }
    if (!item->value.is(Kind::kNull))
      checked[parameter->name] = TRY(AsParameter(*parameter, item->value));
  }
  for (const ToolParameter& parameter : parameters) {
    if (parameter.is_required && !checked.contains(parameter.name))
      return Invalid(fmt::format("{} is missing: {}", parameter.name, parameter.description));
  }
  return JsonWriter().Object(checked).TakeJson();
}

ToolCall::ToolCall(WorkspaceService& workspaces, const Previews& previews, McpCaller caller,
                   const Tool& tool, const Json& arguments,
                   std::move_only_function<void(ToolOutput)> done)
    : workspaces_(workspaces),
      previews_(previews),
      caller_(std::move(caller)),
      done_(std::move(done)) {
  if (const Result<> begun = Begin(tool, arguments); !begun) Refuse(begun.error());
}

Result<> ToolCall::Begin(const Tool& tool, const Json& arguments) {
  arguments_ = TRY(tool.CheckArguments(arguments));
  auto run = Then<WorkspaceRecord>([this, &tool](WorkspaceRecord workspace) {
    workspace_ = std::move(workspace);
    // A chat's own workspace may have been merged into its user's, so only this tells.
    if (!workspace_.identity.chat.empty()) caller_.chat.clear();
    return tool.run(*this);
  });
  Await(TRY(workspaces_.Ensure(caller_.project, caller_.identity, Json(), std::move(run))));
  return {};
}

Result<std::uint64_t> ToolCall::Count(std::string_view name, std::uint64_t least,
                                      std::uint64_t usual) const {
  const Json value = arguments_[name];
  if (value.is(Kind::kNull)) return usual;
  const double number = ParseNumber<double>(value.text()).value_or(-1);
  if (number >= static_cast<double>(least) && number == std::floor(number))
    return static_cast<std::uint64_t>(std::min(number, kLargestCount));
  return Invalid(fmt::format("{} must be a whole number, {} or more", name, least));
}

Result<std::unique_ptr<Stream>> ToolCall::Open(std::string_view name, JsonWriter& members) const {
  members.Member("chat", caller_.chat);
  const Json call =
      TRY(MakeCall(workspaces_.context().options, name, members.EndObject().TakeJson()));
  return workspaces_.Call(caller_.project, workspace_.id, call);
}

Result<> ToolCall::Ask(std::string_view name, JsonWriter& members,
                       std::move_only_function<Result<>(Json)> step,
                       std::optional<std::string_view> input) {
  std::unique_ptr<Stream> stream = TRY(Open(name, members));
  if (input) {
    stream->Send(Part::kData, *input);
    stream->Send(Part::kEnd);
  }
  Await(AwaitResult(std::move(stream), Then<Json>(std::move(step))));
  return {};
}

Result<> ToolCall::Answer(ToolOutput output) {
  work_ = Soon(workspaces_.context().loop, [this, output = std::move(output)]() mutable {
    std::exchange(done_, nullptr)(std::move(output));
  });
  return {};
}

void ToolCall::Refuse(const Error& error) {
  const std::string message = ToUtf8(error.message);
  if (error.kind == ErrorKind::kInternal || error.kind == ErrorKind::kStorageFull)
    Log(LogLevel::kError, "failed").With("cause", message);
  std::ignore =
      Answer({.text = fmt::format("Error: {}{}", message, AdviceFor(error)), .is_error = true});
}

std::string ToolCall::Shown(const Json& path) const {
  const std::string text = Abbreviate(ToUtf8(path.String()), PATH_MAX);
  const std::string base = caller_.chat.empty() ? "" : ChatDirectory(caller_.chat) + "/";
  return text.starts_with(base) ? text.substr(base.size())
                                : fmt::format("{}/{}", kVolumePath, text);
}

}  // namespace sandlot
