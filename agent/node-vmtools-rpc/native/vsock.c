// Node cannot create an AF_VSOCK socket, and net.Socket refuses the descriptor of one.
#include "vmtools.h"

enum {
  AF_VSOCK = 40, SOCK_STREAM = 1, SOCK_NONBLOCK = 04000, SOCK_CLOEXEC = 02000000,
  SOL_SOCKET = 1, SO_ERROR = 4, MSG_NOSIGNAL = 0x4000, POLLIN = 1, POLLOUT = 4, SHUT_RDWR = 2, EAGAIN = 11,
};

// The heartbeats of a program that hangs come to an end.
enum { BEAT_MS = 1000, MAX_BEATS = 30 };

static const uint32_t CID_ANY = 0xffffffff;

struct vsock_address {
  uint16_t family, reserved;
  uint32_t port, cid, zero;
};

static long with_address(long call, long fd, uint32_t cid, uint32_t port) {
  const struct vsock_address address = {AF_VSOCK, 0, port, cid, 0};
  return system_call(call, fd, (long)&address, sizeof address, 0, 0);
}

long vsock_open(void) {
  return system_call(SYS_SOCKET, AF_VSOCK, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, 0, 0);
}

long vsock_bind(long fd, uint32_t port) {
  return with_address(SYS_BIND, fd, CID_ANY, port);
}

long vsock_connect(long fd, uint32_t cid, uint32_t port) {
  return with_address(SYS_CONNECT, fd, cid, port);
}

long vsock_wait(long fd, bool writable, uint32_t milliseconds) {
  struct { int fd; short events, returned; } watch = {(int)fd, writable ? POLLOUT : POLLIN, 0};
  struct { long seconds, nanoseconds; } limit = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
  return system_call(SYS_PPOLL, (long)&watch, 1, (long)&limit, 0, 0);
}

long vsock_error(long fd) {
  int error = 0;
  uint32_t size = sizeof error;
  long result = system_call(SYS_GETSOCKOPT, fd, SOL_SOCKET, SO_ERROR, (long)&error, (long)&size);
  return result < 0 ? result : -error;
}

long vsock_send(long fd, const void *data, size_t length) {
  return system_call(SYS_SENDTO, fd, (long)data, (long)length, MSG_NOSIGNAL, 0);
}

long vsock_receive(long fd, void *data, size_t length) {
  return system_call(SYS_RECVFROM, fd, (long)data, (long)length, 0, 0);
}

long vsock_idle(long fd, const void *beat, size_t length, uint32_t first_ms) {
  long beats = 0;
  while (beats < MAX_BEATS && vsock_wait(fd, false, beats ? BEAT_MS : first_ms) == 0) {
    long sent = length ? vsock_send(fd, beat, length) : 0;
    if (sent != (long)length) return sent < 0 ? sent : -EAGAIN;
    beats++;
  }
  return beats;
}

long vsock_shutdown(long fd) {
  return system_call(SYS_SHUTDOWN, fd, SHUT_RDWR, 0, 0, 0);
}

long vsock_close(long fd) {
  return system_call(SYS_CLOSE, fd, 0, 0, 0, 0);
}
