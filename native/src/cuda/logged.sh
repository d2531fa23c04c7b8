# sh logged.sh LOG COMMAND...: writes what a command says to a file, and shows it if it fails.
log=$1
shift
"$@" >"$log" 2>&1 && exit
cat "$log" >&2
exit 1
