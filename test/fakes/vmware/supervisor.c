// Runs an unmodified x86-64 program as if under VMware:  supervisor SOCKET [FILE:OFFSET...] -- PROGRAM [ARGUMENT...]
//
// Off VMware a backdoor instruction faults. The supervisor sees the fault first, lets the host on SOCKET answer, and
// resumes the program after the instruction. CPUID does not fault on every CPU, so each FILE:OFFSET, which names one,
// gets a breakpoint as soon as that file is mapped. The program's vsock sockets become Unix sockets of the host.
#define _GNU_SOURCE
#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct user_regs_struct Registers;

// Both directions carry this header and then `length` bytes. supervisor.ts describes each kind.
enum kind { PORT_IN, PORT_OUTS, PORT_INS, CPUID, VSOCK_OPEN, VSOCK_BIND, VSOCK_CONNECT, FAULT };
struct message {
  uint32_t kind, thread, length, words[7];
};

enum { MAGIC = 0x564d5868, CPUID_BYTES = 0xa20f, BREAKPOINT_BYTES = 0xa2cc, HYPERVISOR_LEAF = 0x40000000 };

static int host;
static pid_t program;
static char **breakpoints;
static uint8_t data[16 << 20];

static void fail(const char *what) {
  fprintf(stderr, "VMware supervisor: %s: %s\n", what, strerror(errno));
  exit(125);
}

static void pass_on(int signal) {
  kill(program, signal);
}

static void move_all(bool sending, void *bytes, size_t count) {
  for (size_t done = 0; done < count;) {
    char *at = (char *)bytes + done;
    ssize_t moved = sending ? send(host, at, count - done, MSG_NOSIGNAL) : recv(host, at, count - done, 0);
    if (moved <= 0) fail("the host is gone");
    done += moved;
  }
}

static void ask_host(struct message *message) {
  move_all(true, message, sizeof *message);
  move_all(true, data, message->length);
  move_all(false, message, sizeof *message);
  move_all(false, data, message->length);
}

static bool copy(bool writing, pid_t thread, uint64_t address, void *bytes, size_t count) {
  struct iovec here = {bytes, count}, there = {(void *)address, count};
  return (writing ? process_vm_writev : process_vm_readv)(thread, &here, 1, &there, 1, 0) == (ssize_t)count;
}

static void plant_breakpoints(pid_t thread) {
  char line[4400], mode[5];
  snprintf(line, sizeof line, "/proc/%d/maps", thread);
  FILE *maps = fopen(line, "re");
  if (!maps) return;
  for (unsigned long start, end, offset; fgets(line, sizeof line, maps);) {
    const char *name = strrchr(line, '/');
    if (!name++ || sscanf(line, "%lx-%lx %4s %lx", &start, &end, mode, &offset) != 4 || mode[2] != 'x') continue;
    // A file that was rebuilt meanwhile is listed with " (deleted)".
    size_t length = strcspn(name, " \n");
    for (char **entry = breakpoints; *entry; entry++) {
      if (strncmp(*entry, name, length) || (*entry)[length] != ':') continue;
      unsigned long address = start + strtoul(*entry + length + 1, NULL, 16) - offset;
      long text = address >= start && address < end ? ptrace(PTRACE_PEEKTEXT, thread, address, 0) : 0;
      if ((text & 0xffff) != CPUID_BYTES) continue;
      ptrace(PTRACE_POKETEXT, thread, address, (text & ~0xffffL) | BREAKPOINT_BYTES);
    }
  }
  fclose(maps);
}

// Returns false if the signal is the program's own business.
static bool emulate(pid_t thread, int signal) {
  Registers r;
  if (ptrace(PTRACE_GETREGS, thread, 0, &r)) return false;
  if (signal == SIGTRAP) r.rip--;
  unsigned text = ptrace(PTRACE_PEEKTEXT, thread, r.rip, 0) & 0xffff, port = r.rdx & 0xffff;
  enum kind kind = FAULT;
  if (signal == SIGTRAP) kind = text == BREAKPOINT_BYTES ? CPUID : FAULT;
  else if ((uint32_t)r.rax != MAGIC) kind = FAULT;
  else if ((text & 0xff) == 0xed && port == 0x5658) kind = PORT_IN;
  else if (text == 0x6ef3 && port == 0x5659 && r.rcx <= sizeof data) kind = PORT_OUTS;
  else if (text == 0x6cf3 && port == 0x5659 && r.rcx <= sizeof data) kind = PORT_INS;
  if (kind == FAULT) return false;

  // The CPU answers all but the hypervisor's leaves.
  if (kind == CPUID && (uint32_t)r.rax >> 28 != HYPERVISOR_LEAF >> 28) {
    uint32_t leaf = r.rax, a, b, c, d;
    __cpuid_count(leaf, r.rcx, a, b, c, d);
    r.rax = a, r.rbx = b, r.rcx = leaf == 1 ? c | 1u << 31 : c, r.rdx = d;
  } else {
    unsigned long long *registers[] = {&r.rax, &r.rbx, &r.rcx, &r.rdx, &r.rsi, &r.rdi, &r.rbp}, count = r.rcx;
    struct message message = {kind, thread, kind == PORT_OUTS ? count : 0, {0}};
    for (int i = 0; i < 7; i++) message.words[i] = *registers[i];
    if (kind == PORT_OUTS && !copy(false, thread, r.rsi, data, count)) return false;
    ask_host(&message);
    if (message.kind == FAULT) return false;
    if (kind == PORT_INS && (message.length > count || !copy(true, thread, r.rdi, data, message.length))) return false;
    for (int i = 0; i < 7; i++) {
      if (message.words[i] != (uint32_t)*registers[i]) *registers[i] = message.words[i];
    }
    if (kind == PORT_OUTS) r.rsi += count - r.rcx;
    if (kind == PORT_INS) r.rdi += count - r.rcx;
  }
  r.rip += kind == PORT_IN ? 1 : 2;
  return !ptrace(PTRACE_SETREGS, thread, 0, &r);
}

// Runs a stopped thread's system call with other arguments, and leaves it the registers that it had and the result.
static void run_call(pid_t thread, Registers *before, Registers *changed) {
  int status;
  ptrace(PTRACE_SETREGS, thread, 0, changed);
  ptrace(PTRACE_SYSCALL, thread, 0, 0);
  if (waitpid(thread, &status, __WALL) != thread) return;
  if (!WIFSTOPPED(status) && thread == program) exit(128 + WTERMSIG(status));
  ptrace(PTRACE_GETREGS, thread, 0, changed);
  before->rax = changed->rax;
  ptrace(PTRACE_SETREGS, thread, 0, before);
}

static void intercept_call(pid_t thread) {
  Registers r, changed;
  if (ptrace(PTRACE_GETREGS, thread, 0, &r)) return;
  changed = r;
  if (r.orig_rax == SYS_mmap) {
    run_call(thread, &r, &changed);
    return plant_breakpoints(thread);
  }
  struct { uint16_t family, reserved; uint32_t port, cid; } address = {AF_VSOCK, 0, 0, 0};
  enum kind kind = r.orig_rax == SYS_socket ? VSOCK_OPEN : r.orig_rax == SYS_bind ? VSOCK_BIND : VSOCK_CONNECT;
  if (kind != VSOCK_OPEN && !copy(false, thread, r.rsi, &address, sizeof address)) return;
  if (address.family != AF_VSOCK) return;
  struct message message = {kind, thread, 0, {r.rdi, address.cid, address.port}};
  ask_host(&message);
  if (message.words[0] || kind == VSOCK_BIND) {
    r.orig_rax = -1, r.rax = -(long)message.words[0];
    ptrace(PTRACE_SETREGS, thread, 0, &r);
    return;
  }
  if (kind == VSOCK_OPEN) {
    changed.rdi = AF_UNIX;
  } else {
    struct sockaddr_un path = {AF_UNIX, {0}};
    memcpy(path.sun_path, data, message.length < sizeof path.sun_path ? message.length : 0);
    changed.rsi = r.rsp - 512, changed.rdx = sizeof path; // clear of the red zone
    copy(true, thread, changed.rsi, &path, sizeof path);
  }
  run_call(thread, &r, &changed);
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define IF(test, value, lines) BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, lines)
#define ON(call, action) LOAD(nr), IF(BPF_JEQ, call, 1), RETURN(action)
#define ON_ARGUMENT(call, index, test, value, action) \
  LOAD(nr), IF(BPF_JEQ, call, 3), LOAD(args[index]), IF(test, value, 1), RETURN(action)

// Keeps the program from this machine's ports, vsock, power, clock and file systems.
static void build_fence(void) {
  enum { REFUSE = SECCOMP_RET_ERRNO | EPERM, PRETEND = SECCOMP_RET_ERRNO, INTERCEPT = SECCOMP_RET_TRACE };
  struct sock_filter rules[] = {
      LOAD(arch), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0), RETURN(SECCOMP_RET_KILL_PROCESS),
      ON(SYS_iopl, REFUSE), ON(SYS_ioperm, REFUSE), ON(SYS_reboot, REFUSE), ON(SYS_io_uring_setup, REFUSE),
      ON(SYS_settimeofday, REFUSE), ON(SYS_clock_settime, REFUSE), ON(SYS_adjtimex, REFUSE),
      ON(SYS_clock_adjtime, REFUSE), ON(SYS_sync, PRETEND), ON(SYS_syncfs, PRETEND),
      ON_ARGUMENT(SYS_ioctl, 1, BPF_JEQ, FIFREEZE, REFUSE), ON_ARGUMENT(SYS_ioctl, 1, BPF_JEQ, FITHAW, REFUSE),
      ON_ARGUMENT(SYS_ioctl, 1, BPF_JEQ, FITRIM, REFUSE), ON_ARGUMENT(SYS_socket, 0, BPF_JEQ, AF_VSOCK, INTERCEPT),
      ON_ARGUMENT(SYS_bind, 2, BPF_JEQ, 16, INTERCEPT), ON_ARGUMENT(SYS_connect, 2, BPF_JEQ, 16, INTERCEPT),
      LOAD(nr), IF(BPF_JEQ, SYS_mmap, 5), LOAD(args[3]), BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_ANONYMOUS, 3, 0),
      LOAD(args[2]), IF(BPF_JSET, PROT_EXEC, 1), RETURN(INTERCEPT),
      RETURN(SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) fail("seccomp");
}

static void start(char **command) {
  int gate[2];
  char go;
  if (pipe2(gate, O_CLOEXEC) || (program = fork()) < 0) fail("fork");
  if (program == 0) {
    close(gate[1]);
    if (read(gate[0], &go, 1) != 1) exit(125);
    build_fence();
    execvp(*command, command);
    fail(*command);
  }
  long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
                 PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL;
  if (ptrace(PTRACE_SEIZE, program, 0, options) || write(gate[1], "", 1) != 1) fail("ptrace");
  signal(SIGTERM, pass_on);
  signal(SIGINT, pass_on);
}

int main(int count, char **arguments) {
  uint32_t top, vendor[3];
  __cpuid(HYPERVISOR_LEAF, top, vendor[0], vendor[1], vendor[2]);
  errno = ENOTSUP;
  if (!memcmp(vendor, "VMwareVMware", sizeof vendor)) fail("this machine's own hypervisor would answer the program");

  char **command = breakpoints = arguments + 2;
  errno = EINVAL;
  if (count < 4) fail("usage");
  while (*command && strcmp(*command, "--")) command++;
  if (!*command || !command[1]) fail("usage");
  *command++ = NULL;

  struct sockaddr_un path = {AF_UNIX, {0}};
  strncpy(path.sun_path, arguments[1], sizeof path.sun_path - 1);
  host = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connect(host, (struct sockaddr *)&path, sizeof path)) fail(arguments[1]);
  start(command);

  int status;
  for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
    if (!WIFSTOPPED(status)) {
      if (thread == program) return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      continue;
    }
    int signal = WSTOPSIG(status), event = status >> 16;
    if (event == PTRACE_EVENT_EXEC) plant_breakpoints(thread);
    if (event == PTRACE_EVENT_SECCOMP) intercept_call(thread);
    bool handled = event || ((signal == SIGSEGV || signal == SIGTRAP) && emulate(thread, signal));
    bool paused = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    ptrace(paused ? PTRACE_LISTEN : PTRACE_CONT, thread, 0, handled ? 0 : signal);
  }
  fail("waitpid");
}
