# Lists the releases that one apt source offers, once the sed program SWITCH has pointed it at another minor.
# ENTRY is the source's range of lines in FILE. apt keeps the host's proxies, logins and keys,
# but none of its state, and none of the hooks that an update would run.
: "${FILE:?}" "${ENTRY:?}" "${SWITCH?}"
source lib/collect-packages.sh
make_tmp
keep_state_private apt
private+=(-o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$tmp/sources")
private+=(-o Dir::State::status=/dev/null -o Acquire::Languages=none)
# A source can hold a login.
mkdir -m 700 "$tmp/sources"

format=list
[[ $FILE != *.sources ]] || format=sources
sed -n "${ENTRY}p" "$FILE" | sed -E "$SWITCH" >"$tmp/sources/kubernetes.$format"

apt-get "${private[@]}" update 2>&1 | drop_logins
apt-cache "${private[@]}" madison kubeadm kubelet 2>/dev/null |
  sed -En 's/^ *([^ ]+) *\| *([^ ]+) .*Packages$/offer \1 \2/p'
