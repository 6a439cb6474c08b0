#!/bin/sh
# jail.sh TOOLS FOLDER COMMAND...
# Runs open-vm-tools as the first process of new namespaces, on a throw-away root with a stub shutdown.
# FOLDER holds the host's sockets, and the files etc/ and links that describe the guest.
set -eu
[ $$ = 1 ] || { echo "jail.sh must be the first process of its own namespaces" >&2 && exit 125; }
tools=$1 folder=$2
shift 2

mkdir -p "$folder/root"
mount -t tmpfs jail "$folder/root"
cd "$folder/root"
mkdir -p usr opt proc dev sbin run tmp var/log plugins/common plugins/vmsvc ".$folder"
mount --bind -o ro /usr usr
mount --bind -o ro "$tools" opt
mount --bind "$folder" ".$folder"
mount -t proc proc proc
for device in null zero urandom; do touch dev/$device && mount --bind /dev/$device dev/$device; done
for name in bin lib lib64; do ln -s usr/$name $name; done
ln -s /run var/run
cp -r "$folder/etc" etc
cp -L /etc/os-release etc/
ln -s /proc/mounts etc/mtab
printf '#!/bin/sh\necho "$*" >>%s/shutdown-calls\n' "$folder" >sbin/shutdown
chmod +x sbin/shutdown
for plugin in common/libvix common/libhgfsServer \
  vmsvc/libguestInfo vmsvc/libpowerOps vmsvc/libvmbackup vmsvc/libdeployPkgPlugin; do
  ln -s /opt/usr/lib/x86_64-linux-gnu/open-vm-tools/plugins/$plugin.so plugins/$plugin.so
done

echo node-1 >/proc/sys/kernel/hostname
ip -batch "$folder/links"
exec chroot . env -i PATH=/sbin:/opt/usr/bin:/usr/bin LD_LIBRARY_PATH=/opt/usr/lib/x86_64-linux-gnu "$@"
