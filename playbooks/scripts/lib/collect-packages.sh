# Makes $tmp, a folder that is gone when the script ends.
make_tmp() {
  tmp=$(mktemp -d) || exit
  trap 'rm -rf "$tmp"' EXIT
}

# Keeps a URL's login on the host.
drop_logins() {
  sed -E 's#://[^/[:space:]]*@#://#g'
}

# Prints the input as the content of file $1.
print_as() {
  echo "> $1"
  drop_logins | tr -d '\r' | sed 's/^/|/'
  echo
}

# Sets `private` to the options with which the package tool $1 writes only to $tmp, runs no hooks, and gives up early.
# shellcheck disable=SC2034
keep_state_private() {
  if [ "$1" = apt ]; then
    # apt downloads as a user of its own.
    chmod 711 "$tmp"
    mkdir -p "$tmp/lists/partial"
    printf '%s\n' '#clear APT::Update;' "Dir::State::Lists \"$tmp/lists\";" "Dir::Cache \"$tmp\";" \
      'Acquire::Retries "1";' 'Acquire::http::Timeout "15";' 'Acquire::https::Timeout "15";' >"$tmp/config"
    private=(-c "$tmp/config")
    return
  fi
  private=(--setopt={cachedir,persistdir}"=$tmp" --setopt=timeout=15 --setopt=retries=1)
  # The plugins that are left out rewrite files as they start.
  case $1 in
    yum) private+=("--setopt=logfile=$tmp/log" "--disableplugin=subscription-manager,product-id") ;;
    dnf) private+=("--setopt=logdir=$tmp" "--disableplugin=subscription-manager,product-id,generate_completion_cache") ;;
    *) private+=("--setopt=logdir=$tmp") ;;
  esac
}
