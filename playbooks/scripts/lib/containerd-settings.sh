# Compares the output of `containerd config dump` between two versions, and keeps the old one's values.

# Prints each setting of a dump as: one name for all formats, its value, its table, and its line. Tabs divide them.
settings_of() {
  awk -v OFS='\t' '
    { sub(/^[ \t]+/, ""); line = $0; gsub(/["\047]/, "") }
    /^\[/ { header = line; gsub(/[][]/, ""); table = $0 "."; next }
    (at = index($0, " = ")) {
      name = table substr($0, 1, at - 1)
      value = substr($0, at + 3)
      sub(/^plugins\.io\.containerd\./, "", name)
      # 2.3 adds a second setting of this name.
      sub(/^cri\.v1\.runtime\.stats_collect/, "cri.runtime_stats_collect", name)
      sub(/^(grpc\.v1\.cri|cri\.v1\.(images|runtime))\./, "cri.", name)
      sub(/^(server\.v1\.|internal\.v1\.|monitor\.((task|container)\.)?v1\.|nri\.v1\.)/, "", name)
      sub(/^metrics\.v1\.grpc-prometheus\./, "metrics.", name)
      sub(/^grpc-tcp\./, "grpc.tcp_", name)
      sub(/^cri\.containerd\./, "cri.", name)
      sub(/pinned_images\.sandbox$/, "sandbox_image", name)
      sub(/\.sandbox_mode$/, ".sandboxer", name)
      if (name ~ /\.sandboxer$/ && value == "podsandbox") value = ""
      if (name ~ /^cri\.runtimes\..*\.runtime_type$/ && value ~ /^(io\.containerd\.(runc\.v1|runtime\.v1\.linux))?$/)
        value = "io.containerd.runc.v2"
      if (name ~ /^cri\.cni\.bin_dirs?$/) {
        name = "cri.cni.bin_dir"
        gsub(/[][]/, "", value)
        if (value == "") next
      }
      # 2.3 writes out the ttrpc and TCP values that earlier versions take from [grpc].
      if (name ~ /^(version$|imports$|runtime\.v1\.linux\.|ttrpc\.|grpc\.tcp_max)/) next
      print name, (value ~ /^(false|0|0s|\[\])$/ ? "" : value), header, line
    }'
}

# Takes four files of settings: the old defaults, the new defaults, the old settings and the new ones.
# Prints each one that differs as: "default" or "own", its name, both values, and its old table and line.
differences() {
  awk -F '\t' -v OFS='\t' '
    FNR == 1 { file++ }
    { value[file, $1] = $2; has[file, $1] = 1 }
    file == 3 { source[$1] = $3 OFS $4 }
    file > 2 { names[$1] }
    END {
      for (name in names) {
        old = value[3, name]
        new = value[4, name]
        if (old == new) continue
        isDefault = new == value[2, name] && (old == value[1, name] || !has[3, name])
        # A setting that only one version has, or a default that pods do not see, is part of the version.
        if (isDefault && !(has[3, name] && has[4, name] && name ~ /^(cri|nri)\./)) continue
        print (isDefault ? "default" : "own"), name, old, new, source[name]
      }
    }' "$@" | sort
}

# Prints the file $1 with the line $3 in the table $2, which is added if the file lacks it.
with_setting() {
  TABLE=$2 LINE="  $3 # kept by kubeadm-upgrade from the previous containerd" awk '
    function bare(text) { sub(/#.*/, "", text); gsub(/["\047 \t\r]/, "", text); return text }
    { print }
    bare($0) == bare(ENVIRON["TABLE"]) { print ENVIRON["LINE"]; found = 1 }
    END { if (!found) print "\n" ENVIRON["TABLE"] "\n" ENVIRON["LINE"] }' "$1"
}

# Prints each line of a unit's [Unit] and [Service] sections after its section's name and a tab.
unit_lines() {
  awk '
    { sub(/^[ \t]+/, "") }
    /^([#;]|$)/ { next }
    sub(/\\$/, " ") { start = start $0; next }
    /^\[/ { section = $1; next }
    section != "[Install]" && !/^(Description|Documentation)=/ { print section "\t" start $0 }
    { start = "" }' "$@"
}

# Prints a drop-in with the lines of the unit $1 that the unit $2 lacks.
lost_unit_lines() {
  awk -F '\t' '
    FILENAME == ARGV[1] { stays[$0]; next }
    $0 in stays { next }
    $1 != section { print (section = $1) }
    $2 ~ /^ExecStart=/ { print "ExecStart=" }
    { print substr($0, length($1) + 2) }' <(unit_lines "$2") <(unit_lines "$1")
}
