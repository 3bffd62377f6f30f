source rehearsal/shared.sh

# The kubelet takes its lock just after it has checked its flags, its config and
# its gates, and before it touches anything. A lock that cannot be had ends it.
run_kubelet() {
  local subject=$1 lock=/proc/rehearsal/lock
  shift
  on_overlays "$programs/kubelet" "$@" "--lock-file=$lock" >logs/kubelet 2>&1 || true
  if grep -q "unable to acquire file lock on .*$lock" logs/kubelet; then
    note ready "$subject"
  else
    note_log exited "$subject" logs/kubelet
  fi
}

# KUBELETS has the node's flags for each hop, a word to a line. kubeadm may take
# more out of its own file than we know of, and then the file decides.
try_kubelet() {
  local flags=host/var/lib/kubelet/kubeadm-flags.env word entry words=() folder
  if [ -z "${KUBELETS[index]:-}" ]; then
    note undecided kubelet 'its flags could not be read'
    return
  fi
  if $UPGRADES_KUBELET; then
    # The kubelet's configuration can be patched from 1.25.
    folder=$PATCHES
    has_flag patches upgrade node phase kubelet-config || folder=
    run_kubeadm upgrade node phase kubelet-config ${folder:+"--patches=$folder"}
    if [ "$state" != ready ]; then
      note_log exited kubeadm logs/kubeadm
      return
    fi
  fi
  # Older kubeadms lack this phase, and print their help.
  run_kubeadm upgrade node phase post-upgrade
  while IFS= read -r word; do
    if [[ $word == --* ]] && grep -qsF -- "$word" "${flags#host}" &&
      ! grep -qsF -- "${word%%=*}" "$flags"; then continue; fi
    words+=("$word")
  done <<<"${KUBELETS[index]}"
  run_kubelet kubelet "${words[@]}"
  while read -r entry; do
    [ -n "$entry" ] || continue
    run_kubelet "kubelet of ${entry% *}" "${words[@]}" "--feature-gates=${entry##* }"
  done <<<"$OTHER_GATES"
}
