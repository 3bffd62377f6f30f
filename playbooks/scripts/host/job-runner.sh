# The main process of a job's unit. Its argument is the job's folder.
set -euo pipefail
source lib/jobs.sh
job=${1:?}

# Locks end with their holder, so they show a crash or a reboot, which a file could not.
exec 9>>"$node_lock" 8>>"$job/alive"
flock 9
flock 8
ln -sfn "$job" "$jobs_dir/current"

# A login can export variables that bash will not set, such as SHELLOPTS.
# shellcheck source=/dev/null
source "$job/env" || true
# It can hold passwords.
rm -f "$job/env"
: >"$job/started"

# The script shares the node's lock, so that the node stays held if only this process is killed.
code=0
bash "$job/script" >>"$job/log" 2>&1 8>&- || code=$?

# A daemon that the script started shares it too, and must not keep it.
trap 'flock --unlock 9' EXIT
echo "$code" >"$job/exit.partial"
mv "$job/exit.partial" "$job/exit"
