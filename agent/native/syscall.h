// Raw Linux system calls. The addon links no C library, so one build runs under any libc.
#pragma once

#if defined(__x86_64__)
enum { SYS_READ = 0, SYS_WRITE = 1, SYS_IOCTL = 16, SYS_GETPID = 39, SYS_FCNTL = 72, SYS_PPOLL = 271, SYS_SYNCFS = 306 };
enum { SYS_SOCKET = 41, SYS_MADVISE = 28 };
#elif defined(__aarch64__)
enum { SYS_READ = 63, SYS_WRITE = 64, SYS_IOCTL = 29, SYS_GETPID = 172, SYS_FCNTL = 25, SYS_PPOLL = 73, SYS_SYNCFS = 267 };
enum { SYS_SOCKET = 198, SYS_MADVISE = 233 };
#else
#error "only x86-64 and arm64 are supported"
#endif

// Returns the call's result, or its errno negated.
static inline long system_call(long number, long first, long second, long third) {
#if defined(__x86_64__)
  register long fourth __asm__("r10") = 0;
  long result;
  __asm__ volatile("syscall"
                   : "=a"(result)
                   : "0"(number), "D"(first), "S"(second), "d"(third), "r"(fourth)
                   : "rcx", "r11", "memory");
  return result;
#else
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = first;
  register long x1 __asm__("x1") = second;
  register long x2 __asm__("x2") = third;
  register long fourth __asm__("x3") = 0;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(fourth) : "memory");
  return x0;
#endif
}
