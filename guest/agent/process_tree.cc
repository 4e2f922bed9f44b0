#include "agent/process_tree.h"

#include <csignal>
#include <filesystem>
#include <map>
#include <set>

#include "base/files.h"
#include "base/text.h"

namespace sandlot::agent {
namespace {

std::vector<pid_t> Descendants(pid_t ancestor) {
  std::multimap<pid_t, pid_t> children;
  ForEachProcess([&](pid_t pid, const std::vector<std::string_view>& status) {
    if (status.size() > 1) children.emplace(ParseNumber<pid_t>(status[1]).value_or(0), pid);
  });
  std::vector<pid_t> found{ancestor};
  for (std::size_t i = 0; i < found.size(); ++i) {
    while (const auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  std::erase(found, ancestor);
  return found;
}

}  // namespace

void ForEachProcess(const std::function<void(pid_t, const std::vector<std::string_view>&)>& visit) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const auto pid = ParseNumber<pid_t>(entry.path().filename().native());
    if (!pid) continue;
    const std::string stat = ReadFile(entry.path() / "stat").value_or("");
    visit(*pid, Split(std::string_view(stat).substr(stat.rfind(')') + 1), ' '));
  }
}

void SignalDescendants(pid_t ancestor, int signal) {
  for (const pid_t pid : Descendants(ancestor)) ::kill(pid, signal);
}

void KillDescendants(pid_t ancestor) {
  constexpr int kMostRounds = 20;
  std::set<pid_t> stopped;
  for (int round = 0; round < kMostRounds; ++round) {
    const std::size_t before = stopped.size();
    for (const pid_t pid : Descendants(ancestor)) {
      if (!stopped.insert(pid).second) continue;
      // A group's signal also reaches the children that were forked since we looked.
      if (const pid_t group = ::getpgid(pid); group > 1) ::kill(-group, SIGSTOP);
      ::kill(pid, SIGSTOP);
    }
    if (stopped.size() == before) break;
  }
  for (const pid_t pid : stopped) {
    if (const pid_t group = ::getpgid(pid); group > 1) ::kill(-group, SIGKILL);
    ::kill(pid, SIGKILL);
  }
}

}  // namespace sandlot::agent
