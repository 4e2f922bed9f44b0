// shim.node: the fork server, for Node, which was not made to be forked. This file repairs what a
// fork breaks in V8, libuv and OpenSSL; the daemon's self-check finds out whether that sufficed.

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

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
int napi_create_int32(Handle env, int32_t value, Handle* result);
int napi_get_value_int32(Handle env, Handle value, int32_t* result);
int napi_create_reference(Handle env, Handle value, uint32_t count, Handle* result);
int napi_get_reference_value(Handle env, Handle reference, Handle* result);
int napi_open_handle_scope(Handle env, Handle* scope);
int napi_close_handle_scope(Handle env, Handle scope);
int napi_make_callback(Handle env, Handle, Handle self, Handle function, size_t, Handle*, Handle*);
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

Handle NodeForkSandboxes(Handle env, Handle /*call*/) {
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

Handle NodeAwaitJob(Handle env, Handle /*call*/) {
  AwaitJob();
  Handle pid = nullptr;
  napi_create_int32(env, ::getpid(), &pid);
  return pid;
}

Handle Argument(Handle env, Handle call, std::size_t index) {
  std::array<Handle, 2> arguments{};
  std::size_t count = arguments.size();
  napi_get_cb_info(env, call, &count, arguments.data(), nullptr, nullptr);
  return arguments[index];
}

// The headers of V8 conflict too, so its methods are found by name. One that is gone is left out.
class IsolateMethod {
 public:
  explicit IsolateMethod(const char* name) noexcept
      : current_(::dlsym(RTLD_DEFAULT, "_ZN2v87Isolate10GetCurrentEv")),
        method_(::dlsym(RTLD_DEFAULT, name)) {}

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    if (current_ == nullptr || method_ == nullptr) return;
    void* isolate = reinterpret_cast<void* (*)()>(current_)();
    reinterpret_cast<void (*)(void*, Arguments...)>(method_)(isolate, arguments...);
  }

 private:
  void* current_;
  void* method_;
};

const IsolateMethod set_oom_handler("_ZN2v87Isolate18SetOOMErrorHandlerEPFvPKcRKNS_10OOMDetailsEE");
const IsolateMethod add_near_limit_callback("_ZN2v87Isolate24AddNearHeapLimitCallbackEPFmPvmmES1_");
const IsolateMethod remove_near_limit_callback(
    "_ZN2v87Isolate27RemoveNearHeapLimitCallbackEPFmPvmmEm");

// V8 lowers its limit only when such a callback is taken away. Raising it does not work well, so a
// server starts with more than any job has.
void FitHeapToJob() {
  using Callback = std::size_t (*)(void*, std::size_t, std::size_t);
  const Callback unchanged = [](void*, std::size_t limit, std::size_t) { return limit; };
  add_near_limit_callback(unchanged, static_cast<void*>(nullptr));
  remove_near_limit_callback(unchanged, static_cast<std::size_t>(JobMemoryBytes() / 4 * 3));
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
  FitHeapToJob();
  Handle text = nullptr;
  napi_create_string_utf8(env, json.data(), json.size(), &text);
  return text;
}

// Node's own exit would wait for threads that the fork left behind.
Handle NodeFinish(Handle env, Handle call) {
  void* bytes = nullptr;
  std::size_t size = 0;
  napi_get_buffer_info(env, Argument(env, call, 0), &bytes, &size);
  Finish(std::string_view(static_cast<const char*>(bytes), size));
}

// libuv's structs take 152 and 120 bytes.
alignas(16) std::array<char, 512> keep_alive;
alignas(16) std::array<char, 512> idle_check;
Handle idle_env = nullptr;
Handle on_idle = nullptr;
std::int32_t turn_milliseconds = 0;
int idle_turns = 0;
bool is_in_turn = false;

void ReportIdle() {
  Handle scope = nullptr;
  Handle function = nullptr;
  napi_open_handle_scope(idle_env, &scope);
  napi_get_reference_value(idle_env, on_idle, &function);
  napi_make_callback(idle_env, nullptr, function, function, 0, nullptr, nullptr);
  napi_close_handle_scope(idle_env, scope);
}

void BeginTurn() {
  constexpr std::uint64_t kHour = 3'600'000;
  is_in_turn = true;
  uv_timer_start(keep_alive.data(), [](Handle) { is_in_turn = false; }, turn_milliseconds, kHour);
}

// Just before the loop waits. Within a timer's callback, others that are due would not count.
void CheckForIdle(Handle check) {
  // Several, since a task that V8 has queued for this thread does not count as something to wait
  // for, and may queue the next.
  constexpr int kTurns = 12;
  uv_unref(keep_alive.data());
  const bool is_alive = uv_loop_alive(uv_handle_get_loop(check)) != 0;
  uv_ref(keep_alive.data());
  if (is_alive) idle_turns = 0;
  if (is_alive || is_in_turn) return;
  BeginTurn();
  if (++idle_turns % kTurns == 0) ReportIdle();
}

// With nothing left in its loop, Node would wait for V8's background tasks, which have no thread
// to run them. A timer keeps the loop going, and we notice when it is all that does.
Handle WhenIdle(Handle env, Handle call) {
  const bool is_watching = on_idle != nullptr;
  idle_env = env;
  napi_get_value_int32(env, Argument(env, call, 0), &turn_milliseconds);
  napi_create_reference(env, Argument(env, call, 1), 1, &on_idle);
  if (is_watching) return nullptr;
  Handle loop = nullptr;
  napi_get_uv_event_loop(env, &loop);
  uv_timer_init(loop, keep_alive.data());
  BeginTurn();
  uv_prepare_init(loop, idle_check.data());
  uv_prepare_start(idle_check.data(), CheckForIdle);
  uv_unref(idle_check.data());
  return nullptr;
}

// By default a full heap is an abort like any other.
[[noreturn]] void ReportHeapIsFull() { Finish(R"({"error":{"kind":"memory"}})"); }

void Export(Handle env, Handle exports, const char* name, NativeFunction function) {
  Handle value = nullptr;
  napi_create_function(env, name, std::strlen(name), function, nullptr, &value);
  napi_set_named_property(env, exports, name, value);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): Node chooses this name.
extern "C" [[gnu::visibility("default")]] Handle napi_register_module_v1(Handle env,
                                                                         Handle exports) {
  set_oom_handler(ReportHeapIsFull);
  Export(env, exports, "forkSandboxes", NodeForkSandboxes);
  Export(env, exports, "awaitJob", NodeAwaitJob);
  Export(env, exports, "randomSeed", RandomSeed);
  Export(env, exports, "whenIdle", WhenIdle);
  Export(env, exports, "readJob", NodeReadJob);
  Export(env, exports, "finish", NodeFinish);
  return exports;
}

}  // namespace sandlot::shim
