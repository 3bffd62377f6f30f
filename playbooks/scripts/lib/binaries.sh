source lib/binaries-url.sh
source lib/packages.sh

# Puts a program into usr/bin of the current folder, once its checksum and version are right.
fetch() {
  local name=$1 sum urls
  case $FROM in
    '') fail 'No package owns kubeadm here: name a source with --binaries.' ;;
    /*) cp "$FROM/$name" "$FROM/$name.sha256" . ;;
    *)
      urls=$(curl_config "$FROM/$name" "$FROM/$name.sha256")
      printf '%s\n' "$urls" | curl -fsSL --netrc-optional --retry 3 --remote-name-all -K -
      ;;
  esac
  sum=$(<"$name.sha256")
  sha256sum --check <<<"${sum:0:64}  $name"
  install -D "$name" "usr/bin/$name"
  rm "$name"
  if ! has_version "$name" "usr/bin/$name" "$VERSION"; then
    fail "This $name is not $VERSION."
  fi
}
