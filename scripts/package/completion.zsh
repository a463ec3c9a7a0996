#compdef mpiprof
# mpiprof itself knows what fits. Where it offers nothing, file names do.

local -a offered
offered=(${(f)"$($words[1] --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
if (( $#offered )); then
    compadd -S '' -- ${(M)offered:#*=}
    compadd -- ${offered:#*=}
else
    compset -P 1 '--*='
    _files
fi
