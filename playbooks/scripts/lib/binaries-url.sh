source lib/fail.sh

# Prints URLs of --binaries for `curl -K -`, since any user can read a program's arguments.
# The tool sends BINARIES_SECRETS apart from the script: one line for each REDACTED in a URL.
curl_config() {
  local url secret
  for url in "$@"; do
    while read -r secret; do
      if [ -n "$secret" ]; then url=${url%%REDACTED*}$secret${url#*REDACTED}; fi
    done < <(printf '%s\n' "${BINARIES_SECRETS-}")
    if [[ $url == *REDACTED* ]]; then
      fail 'Give --binaries again, with its password or token in place of REDACTED.'
    fi
    printf 'url = "%s"\n' "$url"
  done
}
