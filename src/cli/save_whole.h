#pragma once

#include "base/files.h"

namespace sandlot {

// Has `fill` write a new file, which takes the place of any old one only if that succeeds.
Result<> SaveWhole(const std::string& path, mode_t mode,
                   const std::function<Result<>(int file)>& fill);

}  // namespace sandlot
