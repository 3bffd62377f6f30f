# Prints the rpm repositories. These files can hold passwords, so only the lines that we need leave the host.
source lib/collect-packages.sh

for file in /etc/{yum.repos.d,yum/repos.d,distro.repos.d}/*.repo; do
  [ -f "$file" ] || continue
  grep -E '^(\[|(baseurl|mirrorlist|metalink|enabled)\b|\s+[a-z]+://)' "$file" | print_as "$file"
done
