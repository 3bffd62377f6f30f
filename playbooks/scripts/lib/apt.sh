source lib/packages.sh
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1

# Only the file with the Kubernetes entry is refreshed. Another entry in it may
# fail; if ours does, so does the next command.
refresh_source() {
  local options=(update)
  if [ -n "$SOURCE_FILE" ]; then
    options+=(--no-list-cleanup -o Dir::Etc::SourceParts=-)
    options+=(-o "Dir::Etc::SourceList=$SOURCE_FILE")
  fi
  when_unlocked apt-get "${options[@]}" || true
}

apt_install() {
  when_unlocked apt-get install --yes --no-remove --reinstall \
    --allow-downgrades --ignore-hold --allow-change-held-packages \
    -o Dpkg::Options::=--force-confold -o "Dir::Cache::Archives=$STAGE" "$@"
}
