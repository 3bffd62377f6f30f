# Prints how many seconds of processor time a fixed amount of work takes here. The clock would also
# count other work, such as this same loop on nodes that share a machine. It starts no program,
# since security tools slow those.
time_loop() {
  local round TIMEFORMAT='speed %3U'
  time for ((round = 0; round < 60000; round++)); do :; done
} 2>&1

time_loop
