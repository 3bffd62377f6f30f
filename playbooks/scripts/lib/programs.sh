# PROGRAMS holds pairs such as kubeadm=/usr/bin/kubeadm.
source lib/fail.sh

# Prints the version that a program reports, as in 1.33.4.
version_of() {
  local name=$1 path=$2
  case $name in
    kubeadm) "$path" version -o short ;;
    kubelet) "$path" --version ;;
    kubectl) "$path" version --client ;;
  esac | sed -En '1s/^[^v]*(version[^v]*)?v(1\.[0-9]+\.[0-9]+).*/\2/p'
}

# The version may be a bare minor, which any of its patches meets.
has_version() {
  local name=$1 path=$2 wanted=$3
  [[ $(version_of "$name" "$path"). == "$wanted".* ]]
}

# A package tool's exit code is not enough: yum skips what it cannot find.
require_versions() {
  local program
  for program in "${PROGRAMS[@]}"; do
    if ! has_version "${program%%=*}" "${program#*=}" "$VERSION"; then
      fail "${program#*=} is not $VERSION."
    fi
  done
}

# A rename replaces a program at once, even while it runs.
replace_program() {
  local file=$1 to=$2
  install "$file" "$to.new"
  sync "$to.new"
  mv --force --context "$to.new" "$to"
}
