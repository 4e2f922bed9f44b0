#include "agent/agent.h"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "agent/owners.h"
#include "base/files.h"
#include "channel/agent.h"

namespace sandlot::agent {
namespace {

struct Account {
  User user;
  std::string name;
  std::string home;
};

// Takes a name or a number, which needs no entry. By default it is our own.
Result<Account> FindAccount(std::string wanted) {
  if (wanted.empty()) wanted = std::to_string(::geteuid());
  const std::optional<std::uint16_t> number =
      wanted == "root" ? 0 : ParseNumber<std::uint16_t>(wanted);
  std::string text = ReadGuestsFile(kUserTable);
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::fmemopen(text.data(), text.size(), "r"),
                                                    std::fclose);
  for (const passwd* entry = nullptr; table && (entry = ::fgetpwent(table.get())) != nullptr;) {
    if (number ? entry->pw_uid != *number : entry->pw_name != wanted) continue;
    std::error_code missing;
    const std::string home = std::filesystem::canonical(entry->pw_dir, missing);
    return Account{{entry->pw_uid, entry->pw_gid}, entry->pw_name, missing ? entry->pw_dir : home};
  }
  if (number) return Account{{*number, *number}, wanted, "/tmp"};
  return Invalid(fmt::format("run_as: the workspace has no user {}", Quoted(wanted)));
}

std::string Codename() {
  constexpr std::string_view kLabel = "VERSION_CODENAME=";
  const std::string text = ReadGuestsFile("/etc/os-release");
  for (const std::string_view line : Split(text, '\n')) {
    if (line.starts_with(kLabel) && !line.contains('@'))
      return std::string(line.substr(kLabel.size()));
  }
  return "stable";
}

// Failures are left to whatever needs these, since a workspace must start with its disk full.
void PrepareDirectories(User user, bool keeps_owner) {
  std::error_code ignored;
  std::filesystem::remove_all(kLogDirectory, ignored);
  for (const std::string directory : {kLogDirectory, kShellDirectory, "/run/lock"}) {
    std::ignore = CreateDirectories(directory);
  }
  ::chmod("/run/lock", 01777);
  std::ignore = ::lchown(kShellDirectory, user.uid, user.gid);
  if (!keeps_owner) std::ignore = ::lchown(std::string(kVolumePath).c_str(), user.uid, user.gid);
}

}  // namespace

Variables VariablesOf(const Json& object) {
  Variables variables;
  for (auto items = object.Items(); auto item = items.Next();) {
    variables[item->name] = item->value.String();
  }
  return variables;
}

std::vector<std::string> TextsOf(const Json& array) {
  std::vector<std::string> texts;
  for (auto items = array.Items(); auto item = items.Next();) texts.push_back(item->value.String());
  return texts;
}

std::unique_ptr<Operation> Served(Call call, Stream& stream) {
  if (call) return *std::move(call);
  stream.Finish(std::unexpected(call.error()));
  return nullptr;
}

std::string ReadGuestsFile(const std::string& path, off_t most_bytes) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::string text(std::clamp<off_t>(::lseek(file.get(), 0, SEEK_END), 0, most_bytes), '\0');
  text.resize(std::max<ssize_t>(::pread(file.get(), text.data(), text.size(), 0), 0));
  return text;
}

Result<Json> Configure(Agent& agent, const Json& request) {
  if (NumberOf<int>(request["protocol"]) != kAgentProtocol) {
    return Fail(fmt::format("the agent speaks only protocol {}", kAgentProtocol));
  }
  const Account account = TRY(FindAccount(request["user"].String()));
  if (::geteuid() != 0 && account.user.uid != ::geteuid()) {
    return Fail(fmt::format("run_as: this back end has only the user {}", ::geteuid()),
                ErrorKind::kUnsupported);
  }
  if (!std::exchange(agent.is_configured, true))
    PrepareDirectories(account.user, IsTrue(request["keeps_owner"]));
  agent.user = account.user;
  agent.limits = request["limits"];
  agent.is_dedicated = IsTrue(request["dedicated"]);
  agent.environment = VariablesOf(request["environment"]);
  agent.environment.insert({{"HOME", account.home}, {"USER", account.name}});
  if (account.user.uid != 0) {  // Where pip installs for such a user.
    agent.environment["PATH"] += ":" + account.home + "/.local/bin";
    agent.environment.emplace("NPM_CONFIG_PREFIX", account.home + "/.local");
  }
  std::ignore = CreateDirectories(std::string(kAgentFilesPath));
  for (auto [name, content] : VariablesOf(request["files"])) {
    if (name.ends_with(".pem")) {
      content.insert(0, ReadGuestsFile("/etc/ssl/certs/ca-certificates.crt") + "\n");
    }
    if (name.ends_with(".list")) content = ReplaceAll(content, kCodenameMark, Codename());
    const std::string path = fmt::format("{}/{}", kAgentFilesPath, name);
    if (!Exists(path)) TRY(CreateFile(path, content, 0644));
  }
  return EmptyObject();
}

User UserWithId(uid_t uid) {
  return FindAccount(std::to_string(uid)).value_or(Account{{uid, uid}}).user;
}

std::string BaseOf(const Agent& agent, const Json& request) {
  const std::string chat = request["chat_directory"].String();
  return chat.empty() || agent.is_dedicated ? "" : chat + "/";
}

}  // namespace sandlot::agent
