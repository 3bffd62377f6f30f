# Prints a job's log from a line on, until the job ends. Exits 0 only if the job did.
set -euo pipefail
: "${JOB_DIR:?}" "${FIRST_LINE:?}"
# Whatever is printed here counts as the job's own output.
exec 2>/dev/null
cd "$JOB_DIR"
# This ends when the job does, and tail with it.
flock --shared alive true &
tail -n "+$FIRST_LINE" -f -s 0.05 --pid=$! log
code=$(cat exit)
[ "$code" = 0 ]
