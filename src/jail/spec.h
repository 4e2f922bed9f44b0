// Everything that the launcher will ever do, fixed before it starts. The daemon can afterwards
// only choose from it by number, and share out the total memory.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/embedded_file.h"
#include "base/units.h"

namespace sandlot {

struct Program {
  std::vector<std::string> arguments;  // The first is a path inside the image.
  std::vector<std::string> environment;
};

struct SlotLimits {
  MiB memory;
  double cpu_cores = 0;
  std::uint64_t processes = 0;
};

struct JailSpec {
  std::string image_root;
  std::string code_folders;  // May be empty.
  bool is_basic = false;     // The root then has all that jails would mount on it.
  std::vector<EmbeddedFile> guest_files;
  std::vector<Program> programs;
  SlotLimits slot_limits;
  std::uint32_t max_slots = 0;
  MiB total_memory;                 // Of all slots together.
  std::uint32_t first_host_id = 0;  // Used when started as root; see identity.h.
};

}  // namespace sandlot
