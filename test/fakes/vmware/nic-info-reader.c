// nic-info-reader FILE: decodes NicInfo with open-vm-tools's own library, and prints one line for each item in it.
// The structures are the memory layout that rpcgen gives to lib/guestRpc/nicinfo.x, as far as they are read here.
#include <arpa/inet.h>
#include <dlfcn.h>
#include <stdio.h>

#define LIST(type) struct { unsigned count; type *items; }
#define EACH(item, list) for (__typeof__((list).items) item = (list).items; item < (list).items + (list).count; item++)

struct ip { int family; LIST(char) bytes; };
struct entry { struct ip ip; unsigned prefix; int *origin, *status; };
struct nic { char *mac; LIST(struct entry) entries; void *unread[4]; };
struct route { struct ip to; unsigned prefix; struct ip *via; unsigned nic, type, metric; };
struct dns { char **host, **domain; LIST(struct ip) servers; LIST(char *) search; };
struct version3 { LIST(struct nic) nics; LIST(struct route) routes; struct dns *dns; };

struct old_entry { int family; char dhcp, ip[64], prefix[64]; };
struct old_nic { char mac[18]; LIST(struct old_entry) entries; };
struct version2 { LIST(struct old_nic) nics; };

static void print_ip(const char *before, const struct ip *ip) {
  char text[INET6_ADDRSTRLEN];
  unsigned size = ip->bytes.count;
  int family = ip->family == 1 && size == 4 ? AF_INET : ip->family == 2 && size == 16 ? AF_INET6 : 0;
  printf("%s%s", before, family ? inet_ntop(family, ip->bytes.items, text, sizeof text) : "malformed");
}

static void print_version3(struct version3 *info) {
  EACH(nic, info->nics) {
    printf("\nnic %s", nic->mac);
    EACH(entry, nic->entries) {
      print_ip("\naddress ", &entry->ip);
      printf("/%u", entry->prefix);
      if (entry->origin) printf(" origin %d", *entry->origin);
      if (entry->status) printf(" status %d", *entry->status);
    }
  }
  EACH(route, info->routes) {
    print_ip("\nroute ", &route->to);
    printf("/%u", route->prefix);
    if (route->via) print_ip(" via ", route->via);
    printf(" nic %u metric %u", route->nic, route->metric);
  }
  if (!info->dns) return;
  if (info->dns->host) printf("\nhost %s", *info->dns->host);
  if (info->dns->domain) printf("\ndomain %s", *info->dns->domain);
  EACH(server, info->dns->servers) print_ip("\nserver ", server);
  EACH(name, info->dns->search) printf("\nsearch %s", *name);
}

static void print_version2(struct version2 *info) {
  EACH(nic, info->nics) {
    printf("\nnic %s", nic->mac);
    EACH(entry, nic->entries) printf("\naddress %s/%s family %d", entry->ip, entry->prefix, entry->family);
  }
}

int main(int count, char **arguments) {
  static char xdr[1 << 20];
  void *library = dlopen("libvmtools.so.0", RTLD_NOW);
  FILE *file = count == 2 ? fopen(arguments[1], "r") : NULL;
  if (!library || !file) return fprintf(stderr, "%s\n", library ? "cannot read the file" : dlerror()), 2;
  char (*decode)(const void *, size_t, void *, void *) = dlsym(library, "XdrUtil_Deserialize");
  struct { int version; void *info; } message = {0};
  if (!decode(xdr, fread(xdr, 1, sizeof xdr, file), dlsym(library, "xdr_GuestNicProto"), &message)) {
    return printf("rejected"), 0;
  }
  printf("version %d", message.version);
  if (message.version == 3) print_version3(message.info);
  else print_version2(message.info);
}
