# shellcheck shell=sh
# What the template scripts share. Their help is their opening comment.
set -eu

usage() { sed -n '2,/^$/s/^# \{0,1\}//p' "$0"; }
fail() { echo "error: $1" >&2 && exit "${2:-1}"; }
# Prints a command as a shell would take it, and runs it unless this is a dry run.
step() {
  printf '%s\n' "$@" | sed "/[^A-Za-z0-9_.,:=\/-]/{s/'/'\\\\''/g;s/.*/'&'/;}" | paste -s -d ' ' -
  $dry_run || "$@"
}

# Reads the options, and leaves the number of arguments that they took in $options.
read_options() {
  dry_run=false options=0
  case ${1:-} in
  --dry-run) dry_run=true options=1 ;;
  -h | --help) usage && exit 0 ;;
  esac
  shift $options
  # A --dry-run that came too late must not be taken for a name.
  for argument; do
    case $argument in -* | "") fail "unexpected \"$argument\": options come first. See --help" 2 ;; esac
  done
}

# Usage: require FILE PROGRAM...
require() {
  $dry_run && return
  [ -f "$1" ] || fail "$1 is not a file"
  shift
  for program; do command -v "$program" >/dev/null || fail "$program is not installed"; done
}

# Sets $work to a folder that is removed at the end. A disk is too large for /tmp where that is in memory.
make_work_folder() {
  work=${TMPDIR:-/var/tmp}/talos-template.$$
  step mkdir -m 700 "$work"
  trap 'step rm -r "$work"' EXIT
}

# Imager and the Image Factory mark a Secure Boot image in its file name. Such an image cannot boot on BIOS.
is_signed() {
  case ${1##*/} in *-secureboot*) true ;; *) false ;; esac
}
