# bash completion for auxcap. The program supplies the candidates.
# shellcheck shell=bash

# The command after "--" is completed as it would be on a line of its own, if bash-completion is there.
_auxcap_command() {
    local i
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]] && declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
            return
        fi
    done
    if [[ $1 == *[[:space:]]* || $1 == */* ]]; then
        compopt -o default
    else
        mapfile -t COMPREPLY < <(compgen -c -- "$1")
        compopt -o filenames # has bash quote them
    fi
}

_auxcap() {
    local kind word candidate settled
    COMPREPLY=()
    {
        IFS=$'\t' read -r kind word || return
        # bash replaces only $2, which starts after the last = or : of the word.
        settled=${word%"$2"}
        while IFS=$'\t' read -r candidate _; do
            COMPREPLY+=("${candidate:${#settled}}")
        done
    } < <("${1/#\~/$HOME}" complete "${COMP_LINE:0:COMP_POINT}" "$COMP_LINE" 2>/dev/null)

    case $kind in
    partial) compopt -o nospace ;;
    files) compopt -o default ;;
    command) _auxcap_command "$word" ;;
    esac
}

complete -F _auxcap auxcap
