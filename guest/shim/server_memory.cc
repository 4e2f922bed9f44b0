#include "shim/server_memory.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <tuple>

#include "channel/spawn.h"
#include "shim/fork_server.h"

namespace sandlot::shim {
namespace {

constexpr std::uintptr_t kHugePage = 2 << 20;
constexpr int kCollapse = 25;  // MADV_COLLAPSE, from Linux 6.1.

struct Mapping {
  int Advise(int advice) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return ::madvise(reinterpret_cast<void*>(start), end - start, advice);
  }

  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  std::size_t resident_bytes = 0;
  bool is_left_out_of_children = false;
};

void ForEachMapping(void (*visit)(const Mapping&)) {
  FILE* maps = ::fdopen(::openat(kProcFd, "self/smaps", O_RDONLY | O_CLOEXEC), "r");
  Require(maps != nullptr, "read the memory map");
  Mapping mapping;
  for (std::array<char, 4400> line{}; std::fgets(line.data(), line.size(), maps) != nullptr;) {
    const std::string_view text(line.data());
    char* rest = nullptr;
    if (const std::uintptr_t start = std::strtoull(line.data(), &rest, 16); *rest == '-') {
      mapping = {.start = start, .end = std::strtoull(rest + 1, nullptr, 16)};
    } else if (text.starts_with("Rss:")) {
      mapping.resident_bytes = std::strtoull(line.data() + sizeof "Rss:", nullptr, 10) << 10U;
    } else if (text.starts_with("VmFlags:")) {
      mapping.is_left_out_of_children = text.contains(" dc");
      visit(mapping);
    }
  }
  std::ignore = std::fclose(maps);
}

// V8 asks the kernel to leave its heap out of children.
void Bequeath(const Mapping& mapping) {
  if (mapping.is_left_out_of_children)
    Require(mapping.Advise(MADV_DOFORK) == 0, "make the heap inheritable");
}

// A child still copies only the small page that it writes to. Without huge pages it is just slower.
void GatherIntoHugePages(const Mapping& mapping) {
  if (mapping.resident_bytes < (mapping.end - mapping.start) / 3) return;
  for (std::uintptr_t at = (mapping.start + kHugePage - 1) & -kHugePage;
       at + kHugePage <= mapping.end; at += kHugePage) {
    Mapping{.start = at, .end = at + kHugePage}.Advise(kCollapse);
  }
}

}  // namespace

void PrepareMemoryForForks() {
  if (void* stop = ::dlsym(RTLD_DEFAULT, "sandlot_stop_packing"))
    reinterpret_cast<void (*)()>(stop)();
  ::malloc_trim(0);
  ForEachMapping(Bequeath);
  ForEachMapping(GatherIntoHugePages);
}

}  // namespace sandlot::shim
