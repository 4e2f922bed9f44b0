#include "workspace/calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <csignal>
#include <cstring>
#include <map>

#include "base/crypto.h"
#include "base/json_members.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/wall_time.h"
#include "channel/agent.h"
#include "workspace/settings.h"

namespace sandlot {
namespace {

using Kind = Json::Kind;

constexpr MiB kLargestCall{8};
constexpr std::size_t kLongestOwnerName = 256;
constexpr std::size_t kMostNames = 1000;

enum class Type : std::uint8_t {
  kText,
  kArgument,
  kName,
  kPath,
  kChat,
  kLanguage,
  kSignal,
  kMode,
  kFlag,
  kCount,
  kSeconds,
  kNames,
  kVariables
};
using enum Type;

enum class Need : std::uint8_t { kOptional, kPresent, kNotEmpty };
using enum Need;

struct Member {
  std::string_view name;
  Type type = kText;
  Need need = kOptional;
  double least = 0;
  double most = 0;
  double usual = 0;  // If it is left out; 0 for nothing.
};

struct CallForm {
  std::string_view agent_call;
  std::vector<Member> members;
};

const std::map<std::string_view, CallForm>& Forms() {
  constexpr Member kOfChat{"chat", kChat};
  constexpr Member kTarget{"path", kPath, kPresent};
  constexpr Member kTop{"path", kPath};
  constexpr Member kId{"id", kName, kNotEmpty};
  constexpr Member kExclude{"exclude", kNames};
  constexpr Member kOffset{"offset", kCount, kOptional, 0, 1e15};
  constexpr Member kLimit{"limit", kCount, kOptional, 1, 10'000, 1000};
  constexpr Member kDirectory{"directory", kArgument};
  constexpr Member kEnvironment{"environment", kVariables};
  constexpr Member kColumns{"columns", kCount, kOptional, 1, 10'000, 80};
  constexpr Member kRows{"rows", kCount, kOptional, 1, 10'000, 24};
  static const std::map<std::string_view, CallForm> forms{
      {"exec",
       {"exec",
        {{"command", kArgument, kPresent},
         {"language", kLanguage},
         kOfChat,
         kDirectory,
         kEnvironment,
         {"stdin"},
         {"timeout_seconds", kSeconds, kOptional, 0.001, kLongestCommand.count()},
         {"stream", kFlag},
         {"background", kFlag},
         {"shell", kName}}}},
      {"terminal", {"exec", {{"command", kArgument}, kOfChat, kDirectory, kColumns, kRows}}},
      {"commands", {"commands", {}}},
      {"command", {"command", {kId}}},
      {"follow", {"follow", {kId}}},
      {"log", {"log", {kId, {"stderr", kFlag}}}},
      {"kill", {"kill", {kId, {"signal", kSignal, kOptional, 0, 0, SIGKILL}}}},
      {"forget_shell", {"forget_shell", {{"shell", kName, kNotEmpty}}}},
      {"read", {"read", {kTarget, kOfChat}}},
      {"write", {"write", {kTarget, kOfChat, {"mode", kMode}, {"keep_both", kFlag}}}},
      {"delete", {"delete", {kTarget, kOfChat, {"recursive", kFlag}}}},
      {"stat", {"stat", {kTop, kOfChat}}},
      {"mkdir", {"mkdir", {kTarget, kOfChat}}},
      {"move",
       {"move",
        {{"from", kPath, kPresent}, {"to", kPath, kPresent}, kOfChat, {"overwrite", kFlag}}}},
      {"replace",
       {"replace",
        {kTarget, kOfChat, {"old", kText, kNotEmpty}, {"new", kText, kPresent}, {"all", kFlag}}}},
      {"list",
       {"list",
        {kTop, kOfChat, {"depth", kCount, kOptional, 1, 128, 1}, kExclude, kOffset, kLimit}}},
      {"glob", {"list", {{"pattern", kText, kNotEmpty}, kTop, kOfChat, kExclude, kOffset, kLimit}}},
      {"grep",
       {"grep",
        {{"pattern", kText, kNotEmpty},
         kTop,
         kOfChat,
         {"glob"},
         {"literal", kFlag},
         {"ignore_case", kFlag},
         {"context", kCount, kOptional, 0, 20},
         kExclude,
         kOffset,
         kLimit}}},
      {"resolve", {"resolve", {kTarget, kOfChat}}},
      {"import", {"unpack", {kTop, kOfChat}}},
      {"watch", {"watch", {kTop, kOfChat, kExclude}}},
  };
  return forms;
}

Kind KindOf(Type type) {
  if (type == kFlag) return Kind::kBoolean;
  if (type == kCount || type == kSeconds) return Kind::kNumber;
  if (type == kNames) return Kind::kArray;
  return type == kVariables ? Kind::kObject : Kind::kString;
}

// What does not fit stays a string, for the usual message.
void WriteFromText(JsonWriter& json, Type type, const std::string& text) {
  const std::string word = AsciiLower(text);
  const Result<Json> scalar = Json::Parse(word, 1);
  if (type == kNames) {
    json.Array(Split(text, ','));
  } else if (type == kFlag && (word == "1" || word == "0")) {
    json.Value(word == "1");
  } else if (KindOf(type) != Kind::kString && scalar) {
    json.Value(*scalar);
  } else {
    json.Value(text);
  }
}

Result<JsonMembers> Gather(const CallForm& form, const Json& members, const TextMembers& as_text) {
  std::vector<std::string_view> known;
  known.reserve(form.members.size());
  for (const Member& member : form.members) known.push_back(member.name);
  if (as_text.empty() && !members.is(Kind::kNull)) return JsonMembers::Of(members, "", known);
  if (!members.is(Kind::kNull)) TRY(JsonMembers::Of(members, "", known));
  JsonWriter json;
  json.BeginObject().Splice(members);
  for (const auto& [name, text] : as_text) {
    if (!IsUtf8(name) || !IsUtf8(text)) return Invalid("the query is not UTF-8");
    const auto member = std::ranges::find(form.members, name, &Member::name);
    const Type type = member != form.members.end() ? member->type : kText;
    if (!text.empty() || type == kPath) WriteFromText(json.Key(name), type, text);
  }
  return JsonMembers::Of(json.EndObject().TakeJson(), "", known);
}

Result<std::string> ParseLanguage(const std::string& word) {
  if (word == "shell" || word == "bash" || word == "sh") return "shell";
  if (word == "javascript" || word == "node") return "javascript";
  if (word == "python") return word;
  return Invalid(
      fmt::format("language is {}; it must be shell, python or javascript", Quoted(word)));
}

Result<int> ParseSignal(std::string_view name) {
  if (name.starts_with("SIG")) name.remove_prefix(3);
  for (int signal = 1; signal <= SIGSYS; ++signal) {
    if (name == ::sigabbrev_np(signal)) return signal;
  }
  return Invalid(
      fmt::format("signal is {}; it must be a name such as TERM, INT or KILL", Quoted(name)));
}

Result<> WriteText(JsonWriter& json, const Member& member, const std::string& text) {
  const std::string_view name = member.name;
  if (text.empty() && member.need == kNotEmpty) return Invalid(fmt::format("{} is empty", name));
  if (member.type != kText && text.contains('\0'))
    return Invalid(fmt::format("{} has a NUL", name));
  if (member.type == kPath) {
    json.Member(name, TRY(NormalizePath(text)));
  } else if (member.type == kText || member.type == kArgument) {
    // Stdin follows as data.
    name == "stdin" ? json.Member(name, true) : json.Member(name, text);
  } else if (text.empty()) {
    if (member.type == kSignal) json.Member(name, SIGKILL);
  } else if (member.type == kChat) {
    TRY(CheckOwnerName(text, name));
    json.Member("chat_directory", ChatDirectory(text));
  } else if (member.type == kLanguage) {
    json.Member(name, TRY(ParseLanguage(AsciiLower(text))));
  } else if (member.type == kSignal) {
    json.Member(name, TRY(ParseSignal(AsciiUpper(text))));
  } else if (member.type == kMode) {
    json.Member(name, TRY(ParseMode(text)));
  } else if (IsPlainName(text, "-_.", 100)) {
    json.Member(name, text);
  } else {
    return Invalid(
        fmt::format("{} must be 1 to 100 letters, digits and -_., unlike {}", name, Quoted(text)));
  }
  return {};
}

Result<> WriteNumber(JsonWriter& json, const Member& member, const Json& value) {
  const double number = ParseNumber<double>(value.text()).value_or(-1);
  const bool is_whole = member.type == kCount;
  if (number < member.least || number > member.most || (is_whole && number != std::floor(number))) {
    return Invalid(fmt::format("{} must be a {}number from {} to {}", member.name,
                               is_whole ? "whole " : "", member.least, member.most));
  }
  is_whole ? json.Member(member.name, static_cast<std::uint64_t>(number))
           : json.Member(member.name, number);
  return {};
}

Result<> WriteMember(JsonWriter& json, const Member& member, const Json& value) {
  if (value.is(Kind::kString)) return WriteText(json, member, value.String());
  if (value.is(Kind::kNumber)) return WriteNumber(json, member, value);
  if (value.is(Kind::kNull)) {
    if (member.need != kOptional) return Invalid(fmt::format("{} is missing", member.name));
    if (member.usual != 0) json.Member(member.name, static_cast<std::uint64_t>(member.usual));
    return {};
  }
  if (member.type == kVariables) {
    const EnvironmentVariables variables = TRY(ParseEnvironment(value));
    json.Key(member.name).BeginObject();
    for (const auto& [name, text] : variables) json.Member(name, text);
    json.EndObject();
    return {};
  }
  std::size_t count = 0;
  for (auto items = value.Items(); auto item = items.Next();) {
    if (item->value.is(Kind::kString) && ++count <= kMostNames) continue;
    return Invalid(fmt::format("{} must be a list of up to {} names", member.name, kMostNames));
  }
  json.Member(member.name, value);
  return {};
}

Result<> CompleteExec(JsonWriter& json, const WorkspaceOptions& options,
                      const JsonMembers& members) {
  const bool is_background = TRY(members.Flag("background"));
  if (is_background && TRY(members.Flag("stream"))) {
    return Invalid("a background command is not streamed; follow it at its /events");
  }
  const std::string language = AsciiLower(TRY(members.OptionalString("language")));
  if (!TRY(members.OptionalString("shell")).empty() && !language.empty() &&
      TRY(ParseLanguage(language)) != "shell") {
    return Invalid("only shell commands can name a shell");
  }
  if (!is_background && !TRY(members.OptionalNumber("timeout_seconds"))) {
    json.Member("timeout_seconds", options.timeout.count());
  }
  return {};
}

}  // namespace

Result<Json> MakeCall(const WorkspaceOptions& options, std::string_view name, const Json& members,
                      const TextMembers& as_text) {
  const CallForm& form = Forms().at(name);
  const JsonMembers given = TRY(Gather(form, members, as_text));
  JsonWriter json;
  json.BeginObject().Member("call", form.agent_call);
  for (const Member& member : form.members) {
    TRY(WriteMember(json, member,
                    TRY(given.Optional(std::string(member.name), KindOf(member.type)))));
  }
  if (form.agent_call == "exec") {
    json.Member("id", NewId("cmd_")).Member("output_bytes", options.output_kib << 10U);
    json.Member("terminal", name == "terminal");
  }
  if (name == "import") json.Member("mode", "merge");
  if (name == "exec") TRY(CompleteExec(json, options, given));
  return CheckCallSize(json.EndObject().TakeJson());
}

Result<Json> CheckCallSize(Json call) {
  if (call.text().size() <= kLargestCall.bytes()) return call;
  return Fail(fmt::format("the request has more than {} MiB besides stdin; upload that as a file",
                          kLargestCall.count),
              ErrorKind::kTooLarge);
}

Result<unsigned> ParseMode(std::string_view text) {
  unsigned mode = 0;
  if (std::from_chars(text.begin(), text.end(), mode, 8).ptr == text.end() && text.size() <= 4 &&
      mode <= 0777)
    return mode;
  return Invalid("mode must be in octal, from 000 to 777");
}

Result<> CheckOwnerName(std::string_view name, std::string_view what) {
  const bool has_control =
      std::ranges::any_of(name, [](unsigned char c) { return c < ' ' || c == 0x7f; });
  if (!name.empty() && name.size() <= kLongestOwnerName && IsUtf8(name) && !has_control) return {};
  return Invalid(fmt::format("{} must be 1 to {} bytes of text with no control characters", what,
                             kLongestOwnerName));
}

std::string ChatDirectory(std::string_view chat) {
  // Only what cannot be in a name is escaped. A "%" is too, so the two forms cannot meet.
  std::string name;
  for (const char c : chat)
    name += c == '/' || c == '%' ? PercentEncode({&c, 1}) : std::string(1, c);
  if (name == "." || name == ".." || name.size() > NAME_MAX) name = "%-" + Sha256Hex(chat);
  return "sessions/" + name;
}

Result<std::string> NormalizePath(std::string_view path) {
  if (path.size() >= PATH_MAX)
    return Invalid(fmt::format("a path may have {} bytes", PATH_MAX - 1));
  std::string normal;
  for (const std::string_view part : Split(path, '/')) {
    if (part == "..")
      return Invalid(fmt::format("{} has \"..\"; give the path without it", Quoted(path)));
    if (part != ".") normal += fmt::format("/{}", part);
  }
  if (!path.starts_with('/')) return normal.empty() ? normal : normal.substr(1);
  if (normal == kVolumePath) return "/";
  if (normal.starts_with(std::string(kVolumePath) + "/")) return normal.substr(kVolumePath.size());
  return Fail(fmt::format("{} is outside {}", Quoted(path), kVolumePath), ErrorKind::kForbidden);
}

}  // namespace sandlot
