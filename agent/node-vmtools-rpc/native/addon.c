// The JavaScript face of the addon. src/addon.ts describes each function.
#define NAPI_VERSION 8
#include <node_api.h>

#include "vmtools.h"

enum { MAX_ARGUMENTS = 4, MAX_BEAT_BYTES = 32, CX = 2, SI = 4, DI = 5 };

struct call {
  napi_env env;
  napi_value arguments[MAX_ARGUMENTS];
  bool invalid;
};

static void begin(struct call *call, napi_env env, napi_callback_info info) {
  size_t count = MAX_ARGUMENTS;
  call->env = env;
  call->invalid = napi_get_cb_info(env, info, &count, call->arguments, NULL, NULL) != napi_ok;
}

static uint32_t number_at(struct call *call, int index) {
  uint32_t value = 0;
  if (napi_get_value_uint32(call->env, call->arguments[index], &value) != napi_ok) call->invalid = true;
  return value;
}

static bool flag_at(struct call *call, int index) {
  bool value = false;
  if (napi_get_value_bool(call->env, call->arguments[index], &value) != napi_ok) call->invalid = true;
  return value;
}

static void *array_at(struct call *call, int index, napi_typedarray_type wanted, size_t *length) {
  napi_typedarray_type type;
  void *data = NULL;
  *length = 0;
  napi_status status = napi_get_typedarray_info(call->env, call->arguments[index], &type, length, &data, NULL, NULL);
  if (status != napi_ok || type != wanted) call->invalid = true;
  return data;
}

static uint32_t *words_at(struct call *call, int index, size_t count) {
  size_t length;
  uint32_t *words = array_at(call, index, napi_uint32_array, &length);
  if (length < count) call->invalid = true;
  return words;
}

static napi_value finish(struct call *call, long result) {
  napi_value value = NULL;
  if (call->invalid) napi_throw_type_error(call->env, NULL, "vmtools addon: invalid argument");
  else napi_create_int32(call->env, (int32_t)result, &value);
  return value;
}

#define FUNCTION(name)                                                  \
  static long name##_body(struct call *call);                           \
  static napi_value name(napi_env env, napi_callback_info info) {       \
    struct call call;                                                   \
    begin(&call, env, info);                                            \
    return finish(&call, name##_body(&call));                           \
  }                                                                     \
  static long name##_body(struct call *call)

static void widen(uint64_t *registers, const uint32_t *words) {
  for (int i = 0; i < REGISTER_COUNT; i++) registers[i] = words[i];
}

static void narrow(uint32_t *words, const uint64_t *registers) {
  for (int i = 0; i < REGISTER_COUNT; i++) words[i] = (uint32_t)registers[i];
}

FUNCTION(js_cpuid) {
  uint32_t leaf = number_at(call, 0), *result = words_at(call, 1, 4);
  if (!call->invalid) read_cpuid(leaf, result);
  return 0;
}

FUNCTION(js_trap) {
  uint32_t instruction = number_at(call, 0), *words = words_at(call, 1, REGISTER_COUNT);
  bool guarded = flag_at(call, 2);
  if (instruction == PORT_OUTS || instruction == PORT_INS) call->invalid = true;
  if (call->invalid) return 0;
  uint64_t registers[REGISTER_COUNT];
  widen(registers, words);
  bool answered = guarded ? backdoor_probe(instruction, registers) : backdoor_trap(instruction, registers);
  narrow(words, registers);
  return answered;
}

FUNCTION(js_transfer) {
  size_t length;
  uint32_t instruction = number_at(call, 0), *words = words_at(call, 1, REGISTER_COUNT);
  void *data = array_at(call, 2, napi_uint8_array, &length);
  bool to_host = flag_at(call, 3);
  if (instruction == (to_host ? PORT_INS : PORT_OUTS)) call->invalid = true;
  if (call->invalid) return 0;
  uint64_t registers[REGISTER_COUNT];
  widen(registers, words);
  // The address and length come from the buffer itself, so no caller can point the hypervisor at other memory.
  registers[CX] = length;
  registers[to_host ? SI : DI] = (uintptr_t)data;
  bool answered = backdoor_trap(instruction, registers);
  narrow(words, registers);
  return answered;
}

FUNCTION(js_open) {
  return call->invalid ? 0 : vsock_open();
}

FUNCTION(js_bind) {
  uint32_t fd = number_at(call, 0), port = number_at(call, 1);
  return call->invalid ? 0 : vsock_bind(fd, port);
}

FUNCTION(js_connect) {
  uint32_t fd = number_at(call, 0), cid = number_at(call, 1), port = number_at(call, 2);
  return call->invalid ? 0 : vsock_connect(fd, cid, port);
}

FUNCTION(js_wait) {
  uint32_t fd = number_at(call, 0), milliseconds = number_at(call, 2);
  bool writable = flag_at(call, 1);
  return call->invalid ? 0 : vsock_wait(fd, writable, milliseconds);
}

FUNCTION(js_error) {
  uint32_t fd = number_at(call, 0);
  return call->invalid ? 0 : vsock_error(fd);
}

FUNCTION(js_send) {
  size_t length;
  uint32_t fd = number_at(call, 0);
  void *data = array_at(call, 1, napi_uint8_array, &length);
  return call->invalid ? 0 : vsock_send(fd, data, length);
}

FUNCTION(js_receive) {
  size_t length;
  uint32_t fd = number_at(call, 0);
  void *data = array_at(call, 1, napi_uint8_array, &length);
  return call->invalid ? 0 : vsock_receive(fd, data, length);
}

FUNCTION(js_shutdown) {
  uint32_t fd = number_at(call, 0);
  return call->invalid ? 0 : vsock_shutdown(fd);
}

// It lives in an ArrayBuffer, as there is no malloc.
struct idle_job {
  napi_ref memory;
  napi_deferred deferred;
  napi_async_work work;
  uint32_t fd, first_ms;
  size_t length;
  long result;
  uint8_t beat[MAX_BEAT_BYTES];
};

static void run_idle(napi_env env, void *data) {
  (void)env;
  struct idle_job *job = data;
  job->result = vsock_idle(job->fd, job->beat, job->length, job->first_ms);
}

static void finish_idle(napi_env env, napi_status status, void *data) {
  (void)status;
  struct idle_job *job = data;
  napi_value value;
  if (napi_create_int32(env, (int32_t)job->result, &value) == napi_ok) napi_resolve_deferred(env, job->deferred, value);
  napi_delete_async_work(env, job->work);
  napi_delete_reference(env, job->memory);
}

static napi_value js_idle(napi_env env, napi_callback_info info) {
  struct call call;
  begin(&call, env, info);
  size_t length;
  uint32_t fd = number_at(&call, 0), first_ms = number_at(&call, 2);
  const volatile uint8_t *beat = array_at(&call, 1, napi_uint8_array, &length); // volatile: the loop is no memcpy
  if (length > MAX_BEAT_BYTES) call.invalid = true;
  if (call.invalid) return finish(&call, 0);

  struct idle_job *job;
  napi_value memory, name, promise;
  if (napi_create_arraybuffer(env, sizeof *job, (void **)&job, &memory) == napi_ok) {
    job->fd = fd, job->first_ms = first_ms, job->length = length;
    for (size_t i = 0; i < length; i++) job->beat[i] = beat[i];
    if (napi_create_reference(env, memory, 1, &job->memory) == napi_ok &&
        napi_create_promise(env, &job->deferred, &promise) == napi_ok &&
        napi_create_string_utf8(env, "vsockIdle", NAPI_AUTO_LENGTH, &name) == napi_ok &&
        napi_create_async_work(env, NULL, name, run_idle, finish_idle, job, &job->work) == napi_ok &&
        napi_queue_async_work(env, job->work) == napi_ok) {
      return promise;
    }
  }
  napi_throw_error(env, NULL, "vmtools addon: cannot start the wait");
  return NULL;
}

FUNCTION(js_close) {
  uint32_t fd = number_at(call, 0);
  return call->invalid ? 0 : vsock_close(fd);
}

static void export_function(napi_env env, napi_value exports, const char *name, napi_callback callback) {
  napi_value function;
  if (napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, NULL, &function) == napi_ok) {
    napi_set_named_property(env, exports, name, function);
  }
}

NAPI_MODULE_INIT() {
  export_function(env, exports, "cpuid", js_cpuid);
  export_function(env, exports, "trap", js_trap);
  export_function(env, exports, "transfer", js_transfer);
  export_function(env, exports, "vsockOpen", js_open);
  export_function(env, exports, "vsockBind", js_bind);
  export_function(env, exports, "vsockConnect", js_connect);
  export_function(env, exports, "vsockWait", js_wait);
  export_function(env, exports, "vsockError", js_error);
  export_function(env, exports, "vsockSend", js_send);
  export_function(env, exports, "vsockReceive", js_receive);
  export_function(env, exports, "vsockIdle", js_idle);
  export_function(env, exports, "vsockShutdown", js_shutdown);
  export_function(env, exports, "vsockClose", js_close);
  return exports;
}
