// How a forked helper tells its parent how things went: an error, or some descriptors.
#pragma once

#include <vector>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sandlot {

using Descriptors = std::vector<UniqueFd>;

Descriptors OneDescriptor(UniqueFd fd);

// False if nobody is listening.
bool SendReport(int socket, const Result<Descriptors>& report);

// `sender` is named if it dies without a word.
Result<Descriptors> ReceiveReport(int socket, std::string_view sender);

}  // namespace sandlot
