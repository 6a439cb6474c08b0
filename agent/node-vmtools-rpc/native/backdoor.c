// The instructions that leave the guest. They are written in assembly because the hypervisor reads and writes
// the frame pointer too, and because the fault handler must know exactly where they are.
#include "vmtools.h"

typedef bool trap_function(uint64_t registers[REGISTER_COUNT]);

#pragma GCC visibility push(hidden)
extern trap_function trap_in, trap_outs, trap_ins, trap_vmcall, trap_vmmcall;
extern const char traps_start[], trap_faulted[];
extern void return_from_signal(void);
#pragma GCC visibility pop

#if defined(__x86_64__)

#define TRAP(name, instruction)                                                                          \
  #name ": push %rbx; push %rbp; mov %rdi, %r8\n"                                                        \
  "mov (%r8), %rax; mov 8(%r8), %rbx; mov 16(%r8), %rcx; mov 24(%r8), %rdx\n"                            \
  "mov 32(%r8), %rsi; mov 40(%r8), %rdi; mov 48(%r8), %rbp\n" instruction "\n jmp trap_returned\n"

__asm__(".pushsection .text\n"
        "traps_start:\n"
        TRAP(trap_in, "inl %dx, %eax")
        TRAP(trap_outs, "cld; rep outsb")
        TRAP(trap_ins, "cld; rep insb")
        TRAP(trap_vmcall, "vmcall")
        TRAP(trap_vmmcall, "vmmcall")
        "trap_faulted: xor %eax, %eax; pop %rbp; pop %rbx; ret\n"
        "trap_returned: mov %rax, (%r8); mov %rbx, 8(%r8); mov %rcx, 16(%r8); mov %rdx, 24(%r8)\n"
        "mov %rsi, 32(%r8); mov %rdi, 40(%r8); mov %rbp, 48(%r8)\n"
        "mov $1, %eax; pop %rbp; pop %rbx; ret\n"
        "return_from_signal: mov $15, %eax; syscall\n"
        ".popsection");

// Where the kernel's struct ucontext keeps RIP.
enum { PROGRAM_COUNTER_OFFSET = 168 };

void read_cpuid(uint32_t leaf, uint32_t result[4]) {
  __asm__ volatile("cpuid" : "=a"(result[0]), "=b"(result[1]), "=c"(result[2]), "=d"(result[3]) : "a"(leaf), "c"(0));
}

#else

// x7 describes the x86 port access that the trap stands for, under the marker 0x86.
#define TRAP(name, access)                                                                               \
  #name ": mov x9, x0\n"                                                                                 \
  "ldp x0, x1, [x9]\n ldp x2, x3, [x9, 16]\n ldp x4, x5, [x9, 32]\n ldr x6, [x9, 48]\n"                  \
  "mov x7, " #access "\n movk x7, 0x86, lsl 32\n mrs xzr, mdccsr_el0\n b trap_returned\n"

__asm__(".pushsection .text\n .balign 4\n"
        "traps_start:\n"
        TRAP(trap_in, 0x0e)
        TRAP(trap_outs, 0x18)
        TRAP(trap_ins, 0x1c)
        "trap_faulted: mov x0, 0\n ret\n"
        "trap_returned: stp x0, x1, [x9]\n stp x2, x3, [x9, 16]\n stp x4, x5, [x9, 32]\n str x6, [x9, 48]\n"
        "mov x0, 1\n ret\n"
        "return_from_signal: mov x8, 139\n svc 0\n"
        ".popsection");

// Where the kernel's struct ucontext keeps PC.
enum { PROGRAM_COUNTER_OFFSET = 440 };

void read_cpuid(uint32_t leaf, uint32_t result[4]) {
  (void)leaf;
  result[0] = result[1] = result[2] = result[3] = 0;
}

#endif

bool backdoor_trap(enum instruction instruction, uint64_t registers[REGISTER_COUNT]) {
  switch (instruction) {
    case PORT_IN: return trap_in(registers);
    case PORT_OUTS: return trap_outs(registers);
    case PORT_INS: return trap_ins(registers);
#if defined(__x86_64__)
    case VMCALL: return trap_vmcall(registers);
    case VMMCALL: return trap_vmmcall(registers);
#endif
    default: return false;
  }
}

enum { SIGILL = 4, SIGSEGV = 11, SA_SIGINFO = 4, SA_RESTORER = 0x04000000 };

struct signal_action {
  void (*handler)(int, void *, void *);
  unsigned long flags;
  void (*restorer)(void);
  uint64_t mask;
};

static struct signal_action outer_sigill, outer_sigsegv;

static void set_action(int signal, const struct signal_action *action, struct signal_action *previous) {
  system_call(SYS_RT_SIGACTION, signal, (long)action, (long)previous, sizeof action->mask, 0);
}

static void on_fault(int signal, void *info, void *context) {
  (void)info;
  uintptr_t *counter = (uintptr_t *)((char *)context + PROGRAM_COUNTER_OFFSET);
  if (*counter >= (uintptr_t)traps_start && *counter < (uintptr_t)trap_faulted) {
    *counter = (uintptr_t)trap_faulted;
  } else {
    // Another thread's fault. It happens again on return, and then meets the handler that it was meant for.
    set_action(signal, signal == SIGILL ? &outer_sigill : &outer_sigsegv, NULL);
  }
}

bool backdoor_probe(enum instruction instruction, uint64_t registers[REGISTER_COUNT]) {
  const struct signal_action guard = {on_fault, SA_SIGINFO | SA_RESTORER, return_from_signal, 0};
  set_action(SIGILL, &guard, &outer_sigill);
  set_action(SIGSEGV, &guard, &outer_sigsegv);
  bool answered = backdoor_trap(instruction, registers);
  set_action(SIGSEGV, &outer_sigsegv, NULL);
  set_action(SIGILL, &outer_sigill, NULL);
  return answered;
}
