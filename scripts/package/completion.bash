# shellcheck shell=bash
# Completion for mpiprof, which itself knows what fits. Where it offers nothing, bash completes file names.

_mpiprof() {
    local line=${COMP_LINE:0:COMP_POINT} words
    read -ra words <<<"$line"
    if [[ $line == *' ' ]]; then words+=(''); fi
    mapfile -t COMPREPLY < <("$1" --complete "${words[@]:1}" 2>/dev/null)
    if [[ ${COMPREPLY[0]:-} == *= ]]; then compopt -o nospace 2>/dev/null; fi
    # For bash, the word of --name=value starts behind the "=".
    if [[ ${words[-1]} == *=* ]]; then COMPREPLY=("${COMPREPLY[@]#*=}"); fi
}
complete -o bashdefault -o default -F _mpiprof mpiprof
