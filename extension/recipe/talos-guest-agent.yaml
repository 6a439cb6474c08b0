# The service that Talos runs as ext-talos-guest-agent.
name: talos-guest-agent
# Waiting for the network, the time or a config would be waiting for what the agent provides.
depends:
  - path: /system/run/machined/machine.sock
restart: always
# The console is the only view of a node that has no address.
logToConsole: true
container:
  entrypoint: /talos-guest-agent
  args:
    - run
  mounts:
    # The folder, not the socket, so that a new socket is seen too.
    - source: /system/run/machined
      destination: /system/run/machined
      type: bind
      options: [rbind, ro]
    # Metadata volumes and the QEMU port come and go, and Talos would create a missing device node as a folder.
    - source: /dev
      destination: /dev
      type: bind
      options: [rbind, rw]
    # The status, and what must outlive a restart of the service but not a reboot. Talos creates the folder.
    - source: /run/talos-guest-agent
      destination: /run/talos-guest-agent
      type: bind
      options: [rbind, rw]
    # The node's mounts, and the way to /var for a flush or a freeze. A bind of /var itself would keep the volume
    # busy when Talos unmounts it for a reset or to close its encryption.
    - source: /proc
      destination: /host/proc
      type: bind
      options: [bind, ro]
  security:
    # containerd's default list without /sys/firmware, where fw_cfg and the SMBIOS tables are read.
    maskedPaths:
      - /proc/acpi
      - /proc/asound
      - /proc/kcore
      - /proc/keys
      - /proc/latency_stats
      - /proc/sched_debug
      - /proc/scsi
      - /proc/timer_list
      - /proc/timer_stats
      - /sys/devices/virtual/powercap
