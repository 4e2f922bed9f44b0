#include <fmt/core.h>

#include <algorithm>

#include "api/mcp/excerpt.h"
#include "api/mcp/tool.h"
#include "base/text.h"
#include "workspace/installed_skills.h"
#include "workspace/transfers.h"

namespace sandlot {
namespace {

// How one kind of list is asked for and shown.
struct Listing {
  std::string_view call;
  std::string_view member;  // Of the agent's answer.
  std::uint64_t usual_limit = 0;
  std::string_view if_empty;
  std::string (*show)(const ToolCall&, const Json& item) = nullptr;  // As whole lines.
};

std::string ShowPage(const ToolCall& call, const Listing& listing, const Json& page,
                     std::uint64_t offset) {
  std::string text;
  std::size_t lines = 0;
  bool has_more = page["next_offset"].is(Json::Kind::kNumber);
  for (auto items = page[listing.member].Items(); auto item = items.Next(); ++offset) {
    const std::string shown = listing.show(call, item->value);
    lines += CountLines(shown);
    if (!text.empty() && (lines > kExcerptLines || text.size() + shown.size() > kExcerptBytes)) {
      has_more = true;
      break;
    }
    text += FirstLines(shown);
  }
  if (has_more) {
    AppendPart(text, fmt::format("[There are more. Continue with offset={}, or narrow the search.]",
                                 offset));
  }
  return text.empty() ? std::string(listing.if_empty) : text;
}

// `members` is an object that is still open.
Result<> List(ToolCall& call, const Listing& listing, JsonWriter& members) {
  const std::uint64_t offset = TRY(call.Count("offset", 0, 0));
  const std::uint64_t limit = TRY(call.Count("limit", 1, listing.usual_limit));
  const std::string path = TRY(NormalizePath(call["path"].String()));
  members.Member("path", call["path"]).Member("offset", offset);
  members.Member("limit", std::min(limit, kMostLines));
  const auto answer = [&call, listing, offset, is_here = path.empty()](const Result<Json>& page) {
    // A chat's directory is made when it is first written to.
    if (!page && !(is_here && Is(page, ErrorKind::kNotFound))) return call.Refuse(page.error());
    std::ignore = call.Answer({.text = ShowPage(call, listing, page.value_or(Json()), offset)});
  };
  call.Await(AwaitResult(TRY(call.Open(listing.call, members)), answer));
  return {};
}

// Naming one of these as the path searches it.
JsonWriter& LeaveOutClutter(JsonWriter& json) {
  return json.Key("exclude").Array(std::array{".git", "node_modules", "__pycache__", ".venv"});
}

// As grep does, with ":" for a match and "-" for a line beside it.
std::string ShowMatch(const ToolCall& call, const Json& match) {
  const std::string path = call.Shown(match["path"]);
  auto line = ParseNumber<std::uint64_t>(match["line"].text()).value_or(0);
  for (auto before = match["before"].Items(); before.Next();) --line;
  std::string text;
  const auto add = [&](char mark, const Json& content) {
    if (text.size() < kMostBytes)
      text += fmt::format("{0}{1}{2}{1}{3}\n", path, mark, line++, ToUtf8(content.String()));
  };
  for (auto before = match["before"].Items(); auto item = before.Next();) add('-', item->value);
  add(':', match["text"]);
  for (auto after = match["after"].Items(); auto item = after.Next();) add('-', item->value);
  return match["before"].is(Json::Kind::kArray) ? text + "--\n" : text;
}

std::string ShowPath(const ToolCall& call, const Json& entry) {
  return call.Shown(entry["path"]) + (entry["type"].String() == "directory" ? "/\n" : "\n");
}

std::string ShowEntry(const ToolCall& /*call*/, const Json& entry) {
  const std::string name = ToUtf8(entry["name"].String());
  const std::string type = entry["type"].String();
  if (type == "directory") return name + "/\n";
  if (type == "link") return fmt::format("{} -> {}\n", name, ToUtf8(entry["target"].String()));
  return fmt::format("{} ({} bytes)\n", name,
                     ParseNumber<std::uint64_t>(entry["size"].text()).value_or(0));
}

Result<> GrepForModel(ToolCall& call) {
  JsonWriter json;
  json.BeginObject();
  for (const char* name : {"pattern", "glob", "ignore_case", "literal", "context"})
    json.Member(name, call[name]);
  return List(call, {"grep", "matches", 100, "No matches.", ShowMatch}, LeaveOutClutter(json));
}

Result<> FindForModel(ToolCall& call) {
  JsonWriter json;
  json.BeginObject().Member("pattern", call["pattern"]);
  return List(call, {"glob", "entries", 1000, "No files match.", ShowPath}, LeaveOutClutter(json));
}

Result<> ListForModel(ToolCall& call) {
  JsonWriter json;
  return List(call, {"list", "entries", 500, "(empty directory)", ShowEntry}, json.BeginObject());
}

std::string ShowSkill(const ToolCall& /*call*/, const Json& skill) {
  return fmt::format("{}: {}\n  Instructions: {}\n", skill["name"].String(),
                     Trim(skill["description"].String()), skill["path"].String());
}

Result<> ListSkills(ToolCall& call) {
  const std::uint64_t offset = TRY(call.Count("offset", 0, 0));
  JsonWriter json;
  json.BeginObject().Key("skills").BeginArray();
  std::uint64_t seen = 0;
  for (auto skills = InstalledSkills(call.workspace()).Items(); auto skill = skills.Next();) {
    if (seen++ >= offset) json.Value(skill->value);
  }
  const Listing listing{
      .member = "skills", .if_empty = "No skills are installed.", .show = ShowSkill};
  return call.Answer(
      {.text = ShowPage(call, listing, json.EndArray().EndObject().TakeJson(), offset)});
}

}  // namespace

std::vector<Tool> SearchTools() {
  const ToolParameter path{"path", "string",
                           "Where to look, under /workspace; the working directory by default."};
  const ToolParameter offset{"offset", "integer", "How many results to skip."};
  const std::string skips =
      " Skips .git, node_modules, __pycache__ and .venv, unless path is in one.";
  return {
      {.name = "grep",
       .title = "Search in files",
       .description = "Search the text of a file, or of all files beneath a directory. Gives "
                      "PATH:LINE:TEXT for each match, with lines cut at 500 characters." +
                      skips,
       .parameters = {{"pattern", "string", "A regular expression (PCRE).", true},
                      path,
                      {"glob", "string", "Only files that match this, such as *.py."},
                      {"ignore_case", "boolean", "Match upper and lower case alike.", false,
                       "ignoreCase"},
                      {"literal", "boolean", "Take the pattern as plain text."},
                      {"context", "integer", "Lines to show before and after a match; up to 20."},
                      {"limit", "integer", "The most matches to give; 100 by default."},
                      offset},
       .run = GrepForModel},
      {.name = "find",
       .title = "Find files",
       .description = "Find files and directories by name, hidden ones included." + skips,
       .parameters = {{"pattern", "string",
                       "A glob such as *.csv or src/**/*.{js,ts}. Without a slash it matches names "
                       "at any depth.",
                       true, "glob"},
                      path,
                      {"limit", "integer", "The most paths to give; 1,000 by default."},
                      offset},
       .run = FindForModel},
      {.name = "ls",
       .title = "List a directory",
       .description =
           "List a directory, hidden files included. A directory's name ends in a slash. "
           "Files that the user has uploaded are in user_files/.",
       .parameters = {path,
                      {"limit", "integer", "The most entries to give; 500 by default."},
                      offset},
       .run = ListForModel},
      {.name = "list_skills",
       .title = "List skills",
       .description = "List the installed skills: instructions and scripts for particular tasks. "
                      "If one fits your task, read its SKILL.md with read_file and follow it.",
       .parameters = {offset},
       .run = ListSkills},
  };
}

}  // namespace sandlot
