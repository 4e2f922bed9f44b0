// Host processes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/unique_fd.h"
#include "base/units.h"

namespace sandlot {

// The null-terminated array that exec wants. It borrows from `strings`.
std::vector<char*> ExecArray(const std::vector<std::string>& strings);

// Runs a host program from PATH, with no shell, and fails unless it exits with 0. What it prints
// goes to our stderr.
Result<> RunProgram(const std::vector<std::string>& arguments);

// The same, but it gives what the program printed, and a failure is an outcome.
struct ProgramOutput {
  bool succeeded = false;
  std::string text;
};
Result<ProgramOutput> CaptureProgram(const std::vector<std::string>& arguments,
                                     bool with_stderr = true);

// Leaves 0 to 2 open too.
void CloseAllBut(std::vector<int> keep);

// Gives fds[N] the number N and closes all others, for a process that is about to exec.
Result<> RenumberDescriptors(std::vector<int> fds);

void ResetSignalHandlers();
UniqueFd OpenPidfd(pid_t pid);

// Blocks until `is_done`, for what the kernel gives no notice of. False if it gave up.
bool PollUntil(const std::function<bool()>& is_done, Seconds patience);

// A function that runs in a forked process. It is killed when this is destroyed or its parent dies.
class Child {
 public:
  // The caller must have one thread. Given `keep`, the child has only those descriptors and 0 to 2.
  static Result<Child> Fork(const std::function<Result<>()>& body,
                            std::optional<std::vector<int>> keep = std::nullopt);

  Child(Child&&) = default;
  ~Child();

  // Gives the function's error, or how the process ended if it exec'd or died.
  Result<> Wait();

  int pidfd() const { return process_.get(); }

 private:
  Child(UniqueFd process, UniqueFd report)
      : process_(std::move(process)), report_(std::move(report)) {}

  UniqueFd process_;
  UniqueFd report_;
};

// Whether the other end of a socket has been closed.
bool IsHungUp(int socket);

// Empty if the variable is not set.
std::string Environment(const char* name);

}  // namespace sandlot
