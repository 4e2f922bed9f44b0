# shellcheck shell=bash
# The daemon's way to a context's driver. It is bash because that starts in a millisecond. The daemon
# appends a call of one of these functions; context/client.h has their exit codes.
live=/dev/shm/.sandlot-contexts-$UID # Goes when the workspace stops,
kept=/var/tmp/sandlot-contexts-$UID  # and this stays.

# A pid alone may be another process's by now.
find_driver() {
  { read -r pid port token && read -r about; } 2>/dev/null <"$1/state" &&
    [[ -O $live && /proc/$pid/cwd -ef $1 ]]
}

# start KEY: stdin has the driver's source.
start() {
  exec python3 -IS - "$live/$1" "$kept/$1"
}

# run KEY PATIENCE BYTES: stdin has the cell, and stdout gets its report.
run() {
  find_driver "$live/$1" || exit 3
  { exec 3<>"/dev/tcp/127.0.0.1/$port"; } 2>/dev/null || exit 3
  echo "$token" >&3
  read -r -t "$2" _ <&3 2>/dev/null || exit $(($? > 128 ? 4 : 3))
  LC_ALL=C read -r -N "$3" cell
  printf '%s\n' "$cell" >&3
  read -r fate <&3
  [[ $fate == kept ]] && exec cat <&3
  # A failure has the agent say whether a limit was hit meanwhile.
  cat <&3
  exit 1
}

list() {
  for directory in "$live"/*; do
    if find_driver "$directory"; then echo "$about"; fi
  done
}

# forget KEY
forget() {
  if find_driver "$live/$1"; then
    kill -TERM "$pid"
    for _ in {1..200}; do
      [[ -e /proc/$pid/cwd ]] || break
      sleep 0.01
    done
    if find_driver "$live/$1"; then kill -KILL "$pid"; fi
  fi
  rm -rf "${kept:?}/$1"
}
