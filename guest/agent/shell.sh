# shellcheck shell=bash
# bash -c THIS bash STATE SAVE DIRECTORY COMMAND [NAME=VALUE...]: runs COMMAND in a named shell. Each
# command is a new process that reads the state file and, if SAVE is not empty, writes it, so that no
# timeout, `exit` or stop can cost the shell.
__sandlot=("$@")
set --

# Only changes to these are saved, so a shell follows the workspace's settings.
declare -A __sandlot_given
for __sandlot_name in $(compgen -e); do __sandlot_given[$__sandlot_name]=${!__sandlot_name@A}; done

__sandlot_state() {
  local IFS=$'\n' __sandlot_name
  for __sandlot_name in "${!__sandlot_given[@]}"; do
    [[ -v $__sandlot_name ]] || echo "unset -v $__sandlot_name"
  done
  printf 'cd -- %q\n' "$PWD"
  for __sandlot_name in $(compgen -v); do
    case $__sandlot_name in
      __sandlot* | _ | BASH | BASH_[!E]* | BASH_EXECUTION_STRING | BASHOPTS | BASHPID | COMP_WORDBREAKS) ;;
      DIRSTACK | EPOCHREALTIME | EPOCHSECONDS | EUID | FUNCNAME | GROUPS | HISTCMD | IFS | LINENO) ;;
      PIPESTATUS | PPID | RANDOM | SECONDS | SHELLOPTS | SRANDOM | UID) ;;
      *) [[ ${__sandlot_given[$__sandlot_name]-} == "${!__sandlot_name@A}" ]] || declare -p "$__sandlot_name" ;;
    esac
  done
  shopt -p
  declare -f
  alias -p
  umask -p
}

__sandlot_save() {
  set +eux
  [[ ${__sandlot[1]} ]] || return
  __sandlot_state >|"${__sandlot[0]}.new" && command -p mv -f "${__sandlot[0]}"{.new,}
  __sandlot[1]=
}

shopt -s expand_aliases
# shellcheck source=/dev/null
source "${__sandlot[0]}" 2>/dev/null
# shellcheck disable=SC2164 # It says why, and the command goes ahead.
[[ -z ${__sandlot[2]} ]] || cd -- "${__sandlot[2]}"
((${#__sandlot[@]} == 4)) || export "${__sandlot[@]:4}"
trap '{ __sandlot_save; } 2>/dev/null' EXIT
eval "${__sandlot[3]}"
# Again, in case the command has set a trap of its own.
{
  __sandlot_status=$?
  __sandlot_save
} 2>/dev/null
exit "$__sandlot_status"
