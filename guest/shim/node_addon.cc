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

#include "shim/fork_server.h"
#include "shim/job_pipes.h"

// Node's headers conflict with other packages of Node, and these few calls have a stable ABI.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
using Handle = void*;
using NativeFunction = Handle (*)(Handle env, Handle call);
int napi_create_function(Handle env, const char* name, size_t, NativeFunction, void*, Handle*);
int napi_set_named_property(Handle env, Handle object, const char* name, Handle value);
int napi_get_boolean(Handle env, bool value, Handle* result);
int napi_create_arraybuffer(Handle env, size_t size, void** data, Handle* result);
int napi_create_string_utf8(Handle env, const char* text, size_t size, Handle* result);
int napi_get_cb_info(Handle env, Handle call, size_t* count, Handle* arguments, Handle*, void**);
int napi_get_buffer_info(Handle env, Handle buffer, void** data, size_t* size);
int napi_get_uv_event_loop(Handle env, Handle* loop);
int uv_loop_fork(Handle loop);
int uv_loop_alive(Handle loop);
int uv_prepare_init(Handle loop, Handle prepare);
int uv_prepare_start(Handle prepare, void (*callback)(Handle));
int uv_timer_init(Handle loop, Handle timer);
int uv_timer_start(Handle timer, void (*callback)(Handle), uint64_t first_ms, uint64_t repeat_ms);
Handle uv_handle_get_loop(Handle handle);
void uv_ref(Handle handle);
void uv_unref(Handle handle);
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

Handle NodeAwaitJob(Handle /*env*/, Handle /*call*/) {
  AwaitJob();
  return nullptr;
}

Handle RandomSeed(Handle env, Handle /*call*/) {
  constexpr std::size_t kSize = 16;
  void* data = nullptr;
  Handle buffer = nullptr;
  Require(
      napi_create_arraybuffer(env, kSize, &data, &buffer) == 0 && ::getentropy(data, kSize) == 0,
      "get a random seed");
  return buffer;
}

Handle NodeReadJob(Handle env, Handle /*call*/) {
  const std::string json = ReadJob();
  Handle text = nullptr;
  napi_create_string_utf8(env, json.data(), json.size(), &text);
  return text;
}

// Node's own exit would wait for threads that the fork left behind.
Handle NodeFinish(Handle env, Handle call) {
  std::size_t count = 1;
  Handle buffer = nullptr;
  napi_get_cb_info(env, call, &count, &buffer, nullptr, nullptr);
  void* bytes = nullptr;
  std::size_t size = 0;
  napi_get_buffer_info(env, buffer, &bytes, &size);
  Finish(std::string_view(static_cast<const char*>(bytes), size));
}

// libuv's structs take 152 and 120 bytes.
alignas(16) std::array<char, 512> stall_timer;
alignas(16) std::array<char, 512> stall_check;
int idle_ticks = 0;

// Just before the loop waits. Within a timer's callback, others that are due would not count.
void CheckForStall(Handle check) {
  uv_unref(stall_timer.data());
  if (uv_loop_alive(uv_handle_get_loop(check)) != 0) idle_ticks = 0;
  uv_ref(stall_timer.data());
  // Two, since a task that V8 has queued for this thread does not count as something to wait for.
  if (idle_ticks < 2) return;
  Finish(R"({"error":{"kind":"exception","message":)"
         R"("main never finished: it awaits a promise that nothing will settle"}})");
}

// With nothing left in its loop, Node would wait for V8's background tasks, which have no thread
// to run them. A timer keeps the loop going, and we notice when it is all that does.
Handle WatchForStall(Handle env, Handle /*call*/) {
  constexpr std::uint64_t kIntervalMs = 200;
  Handle loop = nullptr;
  napi_get_uv_event_loop(env, &loop);
  uv_timer_init(loop, stall_timer.data());
  uv_timer_start(stall_timer.data(), [](Handle) { ++idle_ticks; }, kIntervalMs, kIntervalMs);
  uv_prepare_init(loop, stall_check.data());
  uv_prepare_start(stall_check.data(), CheckForStall);
  uv_unref(stall_check.data());
  return nullptr;
}

[[noreturn]] void ReportHeapIsFull() { Finish(R"({"error":{"kind":"memory"}})"); }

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
  Export(env, exports, "awaitJob", NodeAwaitJob);
  Export(env, exports, "randomSeed", RandomSeed);
  Export(env, exports, "watchForStall", WatchForStall);
  Export(env, exports, "readJob", NodeReadJob);
  Export(env, exports, "finish", NodeFinish);
  return exports;
}

}  // namespace sandlot::shim
