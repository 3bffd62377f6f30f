# Lists the releases that repository ID in FILE offers, once the sed program SWITCH has pointed it at another minor.
# TOOL writes nothing outside a temporary folder.
: "${TOOL:?}" "${FILE:?}" "${ID:?}" "${SWITCH?}" "${IGNORE_PINS:?}"
source lib/collect-packages.sh
make_tmp
keep_state_private "$TOOL"

echo "machine $(uname -m)"
sed -E "$SWITCH" "$FILE" >"$tmp/kubernetes.repo"

"$TOOL" -y --disablerepo='*' --enablerepo="$ID" --setopt="$ID.skip_if_unavailable=0" "${IGNORE_PINS[@]}" \
  --setopt=reposdir="$tmp" "${private[@]}" list --showduplicates kubeadm kubelet 2>&1 | drop_logins
