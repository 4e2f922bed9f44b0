#include <fmt/core.h>

#include "api/mcp/excerpt.h"
#include "api/mcp/file_reading.h"
#include "api/preview/path_grant.h"
#include "base/text.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

constexpr std::size_t kMostLinks = 20;

Result<> WriteForModel(ToolCall& call) {
  const std::string content = ToUtf8(call["content"].String());
  const auto answer = [&call, size = content.size()](const Json& entry) {
    return call.Answer(
        {.text = fmt::format("Wrote {} bytes to {}", size, call.Shown(entry["path"]))});
  };
  JsonWriter json;
  return call.Ask("write", json.BeginObject().Member("path", call["path"]), answer, content);
}

// The agent's message has the names of its own members.
Error InTermsOfEdit(Error error) {
  if (error.message.ends_with("does not have that text")) {
    error.message +=
        ", so nothing was changed. old_text must match exactly, whitespace included: "
        "read the file and copy it from there.";
  }
  error.message = ReplaceAll(error.message, "; give more of it, or set all to true",
                             ", so nothing was changed. Add the lines around it to old_text, or "
                             "set replace_all to true.");
  return error;
}

Result<> EditForModel(ToolCall& call) {
  if (call["old_text"].String().empty())
    return Invalid("old_text is empty; to make a new file, use write_file");
  JsonWriter json;
  json.BeginObject().Member("path", call["path"]).Member("old", call["old_text"]);
  json.Member("new", call["new_text"]).Member("all", call["replace_all"]);
  call.Await(AwaitResult(TRY(call.Open("replace", json)), [&call](const Result<Json>& edited) {
    if (!edited) return call.Refuse(InTermsOfEdit(edited.error()));
    const int count = ParseNumber<int>((*edited)["replaced"].text()).value_or(0);
    std::ignore = call.Answer({.text = fmt::format("Replaced {} {} in {}", count,
                                                   count == 1 ? "occurrence" : "occurrences",
                                                   call.Shown((*edited)["path"]))});
  }));
  return {};
}

// `found` is the agent's answer to `resolve`.
Result<std::string> LinkTo(const ToolCall& call, const Json& found, WallTime expires_at) {
  PreviewLink link{.project = call.caller().project.name,
                   .workspace = call.workspace().id,
                   .expires_at = expires_at};
  const std::string below = TRY(AimAtPath(link, found, /*wants_all=*/false));
  if (link.path.empty()) return Invalid("a link cannot cover the whole workspace; name a file");
  return call.previews().UrlOf(link, below, call.caller().api_host);
}

// One after another. `text` has the links so far.
Result<> GrantLinks(ToolCall& call, std::vector<std::string> paths, std::string text) {
  const PreviewOptions& options = call.previews().options();
  const WallTime expires_at = Later(Now(), std::min(options.ttl, options.max_ttl));
  if (paths.empty()) {
    return call.Answer(
        {.text = fmt::format("{}Valid until {}", FirstLines(text), FormatTime(expires_at))});
  }
  JsonWriter json;
  json.BeginObject().Member("path", paths.front());
  paths.erase(paths.begin());
  return call.Ask("resolve", json,
                  [&call, paths = std::move(paths), text = std::move(text),
                   expires_at](const Json& found) -> Result<> {
                    const std::string url = TRY(LinkTo(call, found, expires_at));
                    return GrantLinks(
                        call, paths,
                        fmt::format("{}{}: {}\n", text, call.Shown(found["path"]), url));
                  });
}

Result<> GetFileUrls(ToolCall& call) {
  std::vector<std::string> paths;
  if (call["path"].is(Json::Kind::kString)) paths.push_back(call["path"].String());
  for (auto items = call["paths"].Items(); auto item = items.Next();) {
    if (!item->value.is(Json::Kind::kString) || paths.size() == kMostLinks)
      return Invalid(fmt::format("paths must be a list of up to {} strings", kMostLinks));
    paths.push_back(item->value.String());
  }
  if (paths.empty()) return Invalid("give a path, or several as paths");
  return GrantLinks(call, std::move(paths), "");
}

}  // namespace

std::vector<Tool> FileTools() {
  const ToolParameter path{"path", "string",
                           "Relative to the working directory, or absolute under /workspace.", true,
                           "file_path"};
  return {
      {.name = "read_file",
       .title = "Read a file",
       .description = "Read a text file, or look at a PNG, JPEG, GIF or WebP image. Gives up to "
                      "2,000 lines or 50 KiB, and then the offset to continue with.",
       .parameters = {path,
                      {"offset", "integer", "The line to start at; the first is 1."},
                      {"limit", "integer", "How many lines to read."}},
       .run = ReadForModel},
      {.name = "write_file",
       .title = "Write a file",
       .description = "Create a text file, or replace all of one. Missing directories are made. To "
                      "change part of a file, use edit_file.",
       .effect = Tool::Effect::kWrites,
       .parameters = {path, {"content", "string", "The file's whole text.", true}},
       .run = WriteForModel},
      {.name = "edit_file",
       .title = "Edit a file",
       .description = "Replace exact text in a file. It fails and changes nothing if old_text is "
                      "not there, or is there more than once and replace_all is not set.",
       .effect = Tool::Effect::kWrites,
       .parameters = {path,
                      {"old_text", "string", "The text to replace, exactly as the file has it.",
                       true, "old old_string old_str oldText oldContent"},
                      {"new_text", "string", "What to put in its place; empty to delete it.", true,
                       "new new_string new_str newText newContent"},
                      {"replace_all", "boolean", "Replace every occurrence.", false,
                       "all replaceAll"}},
       .run = EditForModel},
      {.name = "get_file_url",
       .title = "Get a link to a file",
       .description = "Get a temporary link that the user can open in a browser, to view or "
                      "download a file that you have made. A link to an HTML page also serves the "
                      "other files in its directory, so give each page a directory of its own.",
       .parameters = {{path.name, path.type, path.description, false, path.aliases},
                      {"paths", "array", "Several files, in place of path."}},
       .run = GetFileUrls},
  };
}

}  // namespace sandlot
