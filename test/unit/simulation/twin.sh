# shellcheck shell=bash
# shellcheck disable=SC2317 # The script that follows calls these.
# More stand-ins, for the scripts that the simulation models and no other test runs in a scratch root.

# A kubelet that started before its settings were written has been running for long.
ps() { if [ "$ROOT/proc/100/exe" -ot "$ROOT/var/lib/kubelet/config.yaml" ]; then echo 600; else echo 0; fi; }
unshare() { shift 3 && "$@"; }
mount() { :; }
journalctl() { cat "$ROOT/state/journal"; }
getenforce() { :; }
ip() { :; }
findmnt() { :; }

apt-config() { echo "parts='$ROOT/etc/apt/sources.list.d/'"; }
apt-cache() {
  local release
  [ -d "$ROOT/state/registry" ] || return 0
  for release in $(<"$ROOT/state/offers"); do
    case $* in
      *'madison kubeadm kubelet') printf "%s | $release | mirror Packages\n" kubeadm kubelet ;;
      *'madison containerd') echo 'containerd | 2.1.5-1.1 | mirror Packages' ;;
    esac
  done
}
apt-get() {
  case $* in
    *--simulate*) sed 's/^/Inst /' "$ROOT/state/updates" ;;
    *--download-only*upgrade* | *upgrade*--download-only*) [ -d "$ROOT/state/registry" ] ;;
    *' upgrade') : >"$ROOT/state/updates" && : >"$ROOT/run/reboot-required" ;;
    *) (intercept apt-get "$@") ;;
  esac
}
dpkg-query() {
  case $* in
    --search*) echo "${2##*/}: $2" ;;
    *deb-*) for name in "${@:3}"; do echo "deb-$name installed $(<"$ROOT/state/packages/$name")-1.1"; done ;;
    *) (intercept dpkg-query "$@") ;;
  esac
}
systemctl() {
  if [[ $* == *containerd*ExecStart ]]; then echo "{ path=$ROOT/usr/bin/containerd ; }"; else (intercept systemctl "$@"); fi
}
