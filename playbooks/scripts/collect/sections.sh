# Begins the script that reads a host. The other files here follow, each as a function named `section`.
# None of them changes anything, and one that fails takes no other with it.
set +euo pipefail
export PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/opt/bin"

# Runs `section` under `set -e`, and ends its output with its exit code and, for a failure, its last error line.
run_section() {
  local complaint code
  {
    complaint=$(
      exec 2>&1 >&3
      set -e
      section
    )
    code=$?
  } 3>&1
  [ "$code" != 0 ] || complaint=
  printf '\n## %s: %s %s\n' "$1" "$code" "${complaint##*$'\n'}"
}

# Marks every line, so that no content can be mistaken for framing, and leaves out private keys.
mark() {
  head -c 262144 |
    tr -d '\000\r' |
    sed -e '/-BEGIN .*PRIVATE KEY-/,/-END .*PRIVATE KEY-/d' -e 's/^/|/'
  echo
}

# Prints those of the files that exist.
show() {
  local file
  for file; do
    [ -f "$file" ] || continue
    echo "> ${file//$'\n'/ }"
    mark <"$file"
  done
}

# Prints the value of flag $2 in the manifest of component $1.
manifest_flag() {
  sed -n "s/^[ -]*[\"']\?--$2=\([^\"' ]*\).*/\1/p" "/etc/kubernetes/manifests/$1.yaml" 2>/dev/null | tail -1
}

# Prints the path of the CRI socket that the kubelet uses. A tool's presence says nothing: Docker brings ctr along.
kubelet_socket() {
  local pid socket
  pid=$(systemctl show kubelet -p MainPID | sed 's/.*=//')
  # The last one wins, so the flags come after the files.
  socket=$(
    cat /etc/kubernetes/kubelet-config.yaml /var/lib/kubelet/{config.yaml,instance-config.yaml,kubeadm-flags.env} \
      "/proc/$pid/cmdline" 2>/dev/null |
      tr '\000' ' ' |
      grep -Eio "container-?runtime-?endpoint\"?[=: ]+[\"']?(unix://)?/[^\"' ]+" |
      sed 's#^[^/]*/*#/#' |
      tail -1
  )
  if [ -z "$socket" ] && [ -S /run/dockershim.sock ]; then
    socket=/run/dockershim.sock
  fi
  echo "${socket:-/run/containerd/containerd.sock}"
}
