# Installs containerd, keeps the node's configuration and holds, and restarts it.
# KEPT has the configuration until the new daemon serves, so a rerun cannot take the package's for the node's.
set -euo pipefail
: "${STAGE:?}" "${MANAGER:?}" "${PACKAGE:?}" "${RELEASE:?}" "${TOOL?}" "${HOLDS:?}"
: "${VERSION:?}" "${PROGRAM:?}" "${CONFIG:?}" "${SOCKET:?}" "${KEPT:?}"
SOURCE_FILE='' TIMEOUT=60
source lib/apt.sh
source lib/apt-holds.sh
source lib/rpm.sh
source lib/retry.sh
source lib/containerd-config.sh

# A package replaces a file that was never edited, and Docker's turns CRI off.
use_kept_config() {
  if [ -f "$KEPT/config.toml" ]; then
    migrated "$KEPT/config.toml" >"$STAGE/config.toml"
    cp "$STAGE/config.toml" "$CONFIG"
  else
    rm -f "$CONFIG"
  fi
}

if [ ! -d "$KEPT" ]; then
  install -d -m 700 "$KEPT.partial"
  if [ -f "$CONFIG" ]; then cp "$CONFIG" "$KEPT.partial/config.toml"; fi
  sync --file-system "$KEPT.partial"
  mv --no-target-directory "$KEPT.partial" "$KEPT"
fi
install -d -m 700 "$STAGE"
use_kept_config
if [ "$MANAGER" = apt ]; then
  remember_holds
  patiently dpkg --force-confold --configure --pending || true
  apt_install "$PACKAGE=$RELEASE"
  restore_holds
else
  packages install "$PACKAGE-$RELEASE"
fi
use_kept_config

found=$("$PROGRAM" --version)
[[ $found =~ \ v?${VERSION%\*} ]] || fail "$PROGRAM is not $VERSION: $found"
systemctl daemon-reload
systemctl restart containerd
retry serves_cri "${PROGRAM%/*}/ctr" || fail 'containerd does not serve CRI; see: journalctl -u containerd'
rm -rf "$STAGE" "$KEPT.last"
mv --no-target-directory "$KEPT" "$KEPT.last"
