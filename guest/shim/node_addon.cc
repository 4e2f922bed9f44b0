// shim.node: the fork server, for Node, which was not made to be forked. This file repairs what a
// fork breaks in V8, libuv and OpenSSL; the daemon's self-check finds out whether that sufficed.

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <tuple>

#include "channel/job.h"
#include "shim/fork_server.h"

// Node's headers conflict with other packages of Node, and these few calls have a stable ABI.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
using Handle = void*;
using NativeFunction = Handle (*)(Handle env, Handle call);
int napi_create_function(Handle env, const char* name, size_t, NativeFunction, void*, Handle*);
int napi_set_named_property(Handle env, Handle object, const char* name, Handle value);
int napi_get_boolean(Handle env, bool value, Handle* result);
int napi_create_arraybuffer(Handle env, size_t size, void** data, Handle* result);
int napi_get_uv_event_loop(Handle env, Handle* loop);
int uv_loop_fork(Handle loop);
int RAND_poll();
}
// NOLINTEND(readability-identifier-naming)

namespace sandlot::shim {
namespace {

// V8 asks the kernel to leave its heap out of children.
void InheritAllMemory() {
  FILE* maps = std::fopen("/proc/self/smaps", "re");
  Require(maps != nullptr, "read the memory map");
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  for (std::array<char, 4400> line{}; std::fgets(line.data(), line.size(), maps) != nullptr;) {
    char* rest = nullptr;
    if (const std::uintptr_t address = std::strtoull(line.data(), &rest, 16); *rest == '-') {
      start = address;
      end = std::strtoull(rest + 1, nullptr, 16);
    }
    const std::string_view text(line.data());
    if (text.starts_with("VmFlags:") && text.contains(" dc")) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      Require(::madvise(reinterpret_cast<void*>(start), end - start, MADV_DOFORK) == 0,
              "make V8's heap inheritable");
    }
  }
  std::ignore = std::fclose(maps);
}

Handle NodeForkSandboxes(Handle env, Handle /*call*/) {
  InheritAllMemory();
  const bool rehearse = ForkSandboxes();
  Handle loop = nullptr;
  Require(napi_get_uv_event_loop(env, &loop) == 0 && uv_loop_fork(loop) == 0,
          "renew the event loop");
  // OpenSSL notices a fork only by the pid, and a pid can recur in another namespace.
  Require(RAND_poll() == 1, "reseed OpenSSL");
  Handle result = nullptr;
  napi_get_boolean(env, rehearse, &result);
  return result;
}

Handle NodeAnnounceReady(Handle /*env*/, Handle /*call*/) {
  AnnounceReady();
  return nullptr;
}

Handle RandomSeed(Handle env, Handle /*call*/) {
  constexpr std::size_t kSize = 16;
  void* data = nullptr;
  Handle buffer = nullptr;
  Require(napi_create_arraybuffer(env, kSize, &data, &buffer) == 0 && ::getentropy(data, kSize) == 0,
          "get a random seed");
  return buffer;
}

// Node's own exit waits for threads that the fork left behind.
Handle Exit(Handle /*env*/, Handle /*call*/) { ::_exit(0); }

[[noreturn]] void ReportHeapIsFull() {
  constexpr std::string_view kResult = R"({"error":{"kind":"memory"}})";
  ::_exit(::write(kResultFd, kResult.data(), kResult.size()) > 0 ? 0 : 1);
}

// By default a full heap is an abort like any other.
void WatchHeap() {
  void* current = ::dlsym(RTLD_DEFAULT, "_ZN2v87Isolate10GetCurrentEv");
  void* set_handler =
      ::dlsym(RTLD_DEFAULT, "_ZN2v87Isolate18SetOOMErrorHandlerEPFvPKcRKNS_10OOMDetailsEE");
  if (current == nullptr || set_handler == nullptr) return;
  void* isolate = reinterpret_cast<void* (*)()>(current)();
  reinterpret_cast<void (*)(void*, void (*)())>(set_handler)(isolate, ReportHeapIsFull);
}

void Export(Handle env, Handle exports, const char* name, NativeFunction function) {
  Handle value = nullptr;
  napi_create_function(env, name, std::strlen(name), function, nullptr, &value);
  napi_set_named_property(env, exports, name, value);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): Node chooses this name.
extern "C" [[gnu::visibility("default")]] Handle napi_register_module_v1(Handle env,
                                                                         Handle exports) {
  WatchHeap();
  Export(env, exports, "forkSandboxes", NodeForkSandboxes);
  Export(env, exports, "announceReady", NodeAnnounceReady);
  Export(env, exports, "randomSeed", RandomSeed);
  Export(env, exports, "exit", Exit);
  return exports;
}

}  // namespace sandlot::shim
