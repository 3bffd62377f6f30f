# Prints an installed package's version, as MANAGER writes it.
release_of() {
  if [ "$MANAGER" = apt ]; then
    dpkg-query -Wf '${Version}' "$1"
  else
    rpm -q --qf '%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}' "$1"
  fi
}
