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
