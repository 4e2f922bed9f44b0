#include "base/process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

namespace sandlot {

std::vector<char*> ExecArray(const std::vector<std::string>& strings) {
  std::vector<char*> array;
  array.reserve(strings.size() + 1);
  for (const std::string& text : strings) array.push_back(const_cast<char*>(text.c_str()));
  array.push_back(nullptr);
  return array;
}

Result<> RunProgram(const std::vector<std::string>& arguments) {
  const std::string& name = arguments.front();
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t pid = -1;
  const int failure =
      ::posix_spawnp(&pid, name.c_str(), &actions, nullptr, ExecArray(arguments).data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  errno = failure;
  if (failure != 0) return SystemError("start", name);

  int status = 0;
  if (TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0)) < 0) return SystemError("wait for", name);
  if (WIFSIGNALED(status))
    return Fail(name + " died of signal " + std::to_string(WTERMSIG(status)));
  if (status != 0) return Fail(name + " exited with " + std::to_string(WEXITSTATUS(status)));
  return {};
}

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace sandlot
