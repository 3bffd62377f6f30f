# Prints an HTTP status for each of FILES, in order. They are all URLs, or all paths on the host.
: "${FILES:?}"
source lib/binaries-url.sh

if [[ ${FILES[0]} == /* ]]; then
  for path in "${FILES[@]}"; do
    if [ -f "$path" ]; then
      echo 'status 200'
    else
      echo 'status 404'
    fi
  done
else
  for url in "${FILES[@]}"; do
    curl_config "$url"
    echo 'output = /dev/null'
  done | curl -sSL --netrc-optional --max-time 15 --fail-early -w 'status %{http_code}\n' -K - 2>&1 || true
fi
