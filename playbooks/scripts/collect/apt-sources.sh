# Prints apt's sources, and those from which it knows of a kubeadm.
source lib/collect-packages.sh

main='' parts=''
eval "$(apt-config shell main Dir::Etc::SourceList/f parts Dir::Etc::SourceParts/d)"
for file in "$main" "$parts"*.list "$parts"*.sources; do
  # apt ignores a file whose name has any other character.
  if [[ -f $file && ${file##*/} != *[^A-Za-z0-9_.:-]* ]]; then
    # shellcheck disable=SC2094 # the first is only a name to print
    print_as "$file" <"$file"
  fi
done

apt-cache -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= madison kubeadm 2>&1 |
  drop_logins |
  sed 's/^/known /'
