# shellcheck shell=dash
# Part of init.sh: readies the guest for systemd, which starts the job as vm-job.service.

# Only what systemd and D-Bus bring by themselves starts, and none of the host's services.
mount_new tmpfs /etc/systemd mode=755
mkdir -p /new/etc/systemd/system/multi-user.target.wants /new/etc/systemd/system-generators
for generator in /new/lib/systemd/system-generators/*; do
    ln -s /dev/null /new/etc/systemd/system-generators/"${generator##*/}"
done
# These would read much of the host's disk, or wait for someone at the console.
for unit in ldconfig systemd-hwdb-update systemd-journal-catalog-update systemd-firstboot; do
    ln -s /dev/null /new/etc/systemd/system/$unit.service
done
# Emulation on a busy host can be slower than systemd expects.
printf '[Manager]\nDefaultTimeoutStartSec=15min\n' >/new/etc/systemd/system.conf
mount_new tmpfs /var/log mode=755
# In what it takes for a container, systemd ignores the kernel's command line.
rm -f /new/.dockerenv
tr -d - </proc/sys/kernel/random/uuid | replace /etc/machine-id 444

replace /etc/systemd/system/vm-job.service 644 <<END
[Unit]
Description=The command of tools/vm
After=multi-user.target

[Service]
ExecStart=/run/vm/busybox sh /run/vm/run.sh
IgnoreSIGPIPE=no
TasksMax=infinity
END
ln -s ../vm-job.service /new/etc/systemd/system/multi-user.target.wants/
ln -s /lib/systemd/system/multi-user.target /new/etc/systemd/system/default.target
