// Descriptors that are opened by no path.
#pragma once

#include <sys/mman.h>

#include "base/files.h"

namespace sandlot {

inline UniqueFd Duplicate(const UniqueFd& fd) {
  return UniqueFd(::fcntl(fd.get(), F_DUPFD_CLOEXEC, 0));
}

// To be read from its start. `name` is for messages.
inline Result<UniqueFd> FileInMemory(std::string_view content, const char* name) {
  UniqueFd file(::memfd_create(name, MFD_CLOEXEC));
  if (!file) return SystemError("make room for", name);
  TRY(WriteAll(file.get(), content, name));
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

}  // namespace sandlot
