#!/vm/busybox sh
# shellcheck shell=dash disable=SC1091,SC2154
# A guest's first process: turns the host's read-only root into a throw-away machine.
set -eu
. /vm/job.sh

mount_new() { # TYPE PATH [OPTIONS]
    mkdir -p "/new$2"
    mount -t "$1" -o "${3:-rw}" "$1" "/new$2"
}

overlay() { # LOWER PATH
    mkdir -p "/changes$2/upper" "/changes$2/work"
    mount -t overlay -o "lowerdir=$1,upperdir=/changes$2/upper,workdir=/changes$2/work" root "$2"
}

show() { # HOST_PATH GUEST_PATH
    mkdir -p "/new$2"
    mount -o bind "/merged$1" "/new$2"
}

show_toolchain() { # HOST_PREFIX NAME
    show "$1" "/usr/local/lib/host/$2"
    for program in "/new/usr/local/lib/host/$2/bin"/*; do
        ln -sf "${program#/new}" /new/usr/local/bin/
    done
}

replace() { # PATH MODE, with the text on stdin. The host's file may be unreadable.
    rm -f "/new$1"
    cat >"/new$1"
    chmod "$2" "/new$1"
}

/vm/busybox mkdir -p /bin /proc /host /changes /merged /new
/vm/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
for module in /modules/*; do
    insmod "$module"
done

mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000,noxattr host /host
mount -t tmpfs changes /changes
overlay /host /merged
if [ -n "$root" ]; then
    overlay "/host$root" /new
else
    mount -o bind /merged /new
fi

mount_new proc /proc nosuid,nodev,noexec
mount_new sysfs /sys nosuid,nodev,noexec
mount_new securityfs /sys/kernel/security
mount_new cgroup2 /sys/fs/cgroup nsdelegate
mount_new bpf /sys/fs/bpf mode=700
mount_new devtmpfs /dev mode=755
mount_new devpts /dev/pts gid=5,mode=620,ptmxmode=000
mount_new mqueue /dev/mqueue
for folder in /tmp /var/tmp /dev/shm; do
    mount_new tmpfs $folder mode=1777
done
for folder in /run /home /etc/sudoers.d "$build"; do
    mount_new tmpfs "$folder" mode=755
done
mount_new tmpfs /root mode=700
mkdir -m 1777 /new/run/lock
mknod -m 600 /new/dev/loop-control c 10 237 # Opening it loads the module.
ln -s /proc/self/fd /new/dev/fd
ln -s /proc/self/fd/0 /new/dev/stdin
ln -s /proc/self/fd/1 /new/dev/stdout
ln -s /proc/self/fd/2 /new/dev/stderr

show_host_folders
cp -a /build/. "/new$build"
cp -a /vm /new/run/vm

# The guest has its own name and secrets, whatever the host's are.
hostname guest
ip link set lo up
echo guest | replace /etc/hostname 644
printf '127.0.0.1 localhost\n::1 localhost\n127.0.1.1 guest\n' | replace /etc/hosts 644
echo 'nameserver 127.0.0.1' | replace /etc/resolv.conf 644
sed 's/:.*/:*:19000:0:99999:7:::/' /new/etc/passwd | replace /etc/shadow 640
sed 's/:.*/:*::/' /new/etc/group | replace /etc/gshadow 640
replace /etc/sudoers 440 <<END
Defaults env_reset
Defaults secure_path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
Defaults use_pty
root ALL=(ALL:ALL) ALL
@includedir /etc/sudoers.d
END
for database in passwd group subuid subgid; do
    rm -f "/new/etc/$database-"
done
rm -f /new/etc/shadow- /new/etc/gshadow- /new/etc/.pwd.lock

[ -z "$systemd" ] || . /vm/systemd.sh
prepare
[ -z "$systemd" ] || exec switch_root /new "$systemd"
exec switch_root /new /run/vm/busybox sh /run/vm/run.sh
