#include "agent/startup.h"

#include <fmt/core.h>

#include <cctype>

#include "base/files.h"

namespace sandlot::agent {
namespace {

constexpr std::size_t kLargestFile = 100'000;

std::string StatePath(std::string_view name) { return fmt::format("{}/{}", kStateDirectory, name); }

std::string ReadState(std::string_view name) {
  return ReadGuestsFile(StatePath(name), kLargestFile + 1);
}

// NAME=VALUE lines, as in a .env file. Takes the good ones, and names the first bad one.
Result<> ReadVariables(Variables& variables) {
  const std::string text = ReadState("environment");
  if (text.size() > kLargestFile) return Fail(fmt::format("it has over {} bytes", kLargestFile));
  Result<> outcome;
  for (std::string_view line : Split(WithoutByteOrderMark(text), '\n')) {
    line = Trim(line);
    if (line.empty() || line.starts_with('#')) continue;
    if (line.starts_with("export ")) line = Trim(line.substr(line.find(' ')));
    const std::string_view name = Trim(line.substr(0, line.find('=')));
    if (!line.contains('=') || !IsPlainName(name, "_", 255) || std::isdigit(name[0]) != 0) {
      if (outcome) outcome = Fail(fmt::format("{} is not NAME=VALUE", Quoted(ToUtf8(line))));
      continue;
    }
    std::string_view value = Trim(line.substr(line.find('=') + 1));
    const bool is_quoted =
        value.size() > 1 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0];
    variables[std::string(name)] = is_quoted ? value.substr(1, value.size() - 2) : value;
  }
  return outcome;
}

void OfferVariablesFile(Agent& agent) {
  const std::string path = StatePath("environment");
  ::unlink(path.c_str());
  if (CreateFile(path, "", 0644))
    std::ignore = ::lchown(path.c_str(), agent.user.uid, agent.user.gid);
  agent.from_startup["SANDLOT_ENV"] = path;
}

// What the script installed must be on disk before the note that it need not run again.
bool Remember(const std::string& note, const std::string& digest) {
  const Result<UniqueFd> root = Open("/", O_RDONLY);
  return root && ::syncfs(root->get()) == 0 && CreateFile(StatePath(note), digest, 0644) &&
         ::syncfs(root->get()) == 0;
}

}  // namespace

Call RunStartupScript(Agent& agent, Commands& commands, const Json& request, Stream& stream) {
  const std::string digest = request["digest"].String();
  const std::string skill = request["skill"].String();
  const std::string note = skill.empty() ? "startup" : "skill-" + skill;
  if (skill.empty()) agent.from_startup.clear();
  if (digest.empty() || (IsTrue(request["once"]) && ReadState(note) == digest)) {
    if (!digest.empty() && skill.empty()) std::ignore = ReadVariables(agent.from_startup);
    stream.Finish(Json::FromTrustedText(R"({"skipped":true})"));
    return nullptr;
  }
  ::unlink(StatePath(note).c_str());
  if (skill.empty()) OfferVariablesFile(agent);
  const std::shared_ptr<Command> script = TRY(commands.Start(request));
  if (skill.empty()) agent.from_startup.clear();

  auto remembering = std::make_shared<std::unique_ptr<Operation>>();
  const auto on_finished = [&, &command = *script, skill, note, digest, remembering,
                            once = IsTrue(request["once"])] {
    const Result<> read = skill.empty() ? ReadVariables(agent.from_startup) : Result<>();
    JsonWriter json;
    json.BeginObject().Splice(command.Describe());
    if (!read) json.Member("environment_error", "$SANDLOT_ENV: " + read.error().message);
    const Json result = json.EndObject().TakeJson();
    if (!once || !read || result["exit_code"].text() != "0") return stream.Finish(result);
    *remembering = agent.workers.Run(std::bind_front(Remember, note, digest),
                                     [&stream, result](bool) { stream.Finish(result); });
  };
  return Attach(script, {.on_finished = on_finished}, [](Command& left) {
    if (!left.has_finished()) left.Kill("killed", "the workspace gave up on it");
  });
}

}  // namespace sandlot::agent
