// The addon links against nothing, not even libc, so one build runs on any Linux of its architecture.
#ifndef VMTOOLS_H
#define VMTOOLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#if defined(__x86_64__)
enum {
  SYS_CLOSE = 3, SYS_RT_SIGACTION = 13, SYS_SOCKET = 41, SYS_CONNECT = 42, SYS_SENDTO = 44, SYS_RECVFROM = 45,
  SYS_SHUTDOWN = 48, SYS_BIND = 49, SYS_GETSOCKOPT = 55, SYS_PPOLL = 271,
};

static inline long system_call(long number, long a, long b, long c, long d, long e) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}
#elif defined(__aarch64__)
enum {
  SYS_CLOSE = 57, SYS_PPOLL = 73, SYS_RT_SIGACTION = 134, SYS_SOCKET = 198, SYS_BIND = 200, SYS_CONNECT = 203,
  SYS_SENDTO = 206, SYS_RECVFROM = 207, SYS_GETSOCKOPT = 209, SYS_SHUTDOWN = 210,
};

static inline long system_call(long number, long a, long b, long c, long d, long e) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                   x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
}
#else
#error "only x86-64 and arm64 have a VMware backdoor"
#endif

// AX, BX, CX, DX, SI, DI and BP; on arm64, x0 to x6.
enum { REGISTER_COUNT = 7 };

// In the order of `Instruction` in src/addon.ts.
enum instruction { PORT_IN, PORT_OUTS, PORT_INS, VMCALL, VMMCALL };

// These two return false if the CPU lacks the instruction. The second also survives a fault, and returns false then.
bool backdoor_trap(enum instruction instruction, uint64_t registers[REGISTER_COUNT]);
bool backdoor_probe(enum instruction instruction, uint64_t registers[REGISTER_COUNT]);
// Zeros on arm64.
void read_cpuid(uint32_t leaf, uint32_t result[4]);

// Non-blocking. A negative result is an errno.
long vsock_open(void);
long vsock_bind(long fd, uint32_t port);
long vsock_connect(long fd, uint32_t cid, uint32_t port);
long vsock_wait(long fd, bool writable, uint32_t milliseconds);
long vsock_error(long fd);
long vsock_send(long fd, const void *data, size_t length);
long vsock_receive(long fd, void *data, size_t length);
long vsock_shutdown(long fd);
long vsock_close(long fd);
// Blocks until the socket is readable or half a minute has passed, and sends `beat` after `first_ms` and then each
// second. Returns how many it sent.
long vsock_idle(long fd, const void *beat, size_t length, uint32_t first_ms);

#pragma GCC visibility pop
#endif
