// Host processes.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace sandlot {

// The null-terminated array that exec wants. It borrows from `strings`.
std::vector<char*> ExecArray(const std::vector<std::string>& strings);

// Runs a host program from PATH, with no shell, and fails unless it exits with 0. What it prints
// goes to our stderr.
Result<> RunProgram(const std::vector<std::string>& arguments);

// Empty if the variable is not set.
std::string Environment(const char* name);

}  // namespace sandlot
