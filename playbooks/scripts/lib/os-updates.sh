# MANAGER is apt, dnf, dnf5 or yum. The packages in HELD stay as they are, and
# no hold, pin or exclude of the node's own is touched.
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1

# Sets `updating` to the command that takes every other update. $1 is a folder for its files.
# shellcheck disable=SC2034
compose_update() {
  local pins=$1/preferences
  if [ "$MANAGER" != apt ]; then
    updating=("$MANAGER" -y "${HELD[@]/#/--exclude=}")
    return
  fi
  # The first pin that fits a version counts, so only the installed one can be chosen.
  printf 'Package: %s\nPin: %s\nPin-Priority: %s\n\n' \
    "${HELD[*]}" 'release a=now' 1001 "${HELD[*]}" 'version *' -1 >"$pins"
  if [ -f /etc/apt/preferences ]; then cat /etc/apt/preferences >>"$pins"; fi
  # A new kernel is a new package. Unlike full-upgrade, this removes nothing.
  updating=(apt-get --yes --with-new-pkgs -o "Dir::Etc::Preferences=$pins")
  updating+=(-o Dpkg::Options::=--force-confold)
}
