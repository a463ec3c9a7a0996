#include "wrappers/rundir/unseen_program.hpp"

#include <algorithm>
#include <utility>

#include "wrappers/message/words.hpp"

namespace mpiprof {

bool is_mere_starter(std::string_view program) {
    const std::vector<std::string_view> starters =
        split("sh bash dash zsh ksh csh tcsh env time timeout nice nohup stdbuf taskset numactl chrt", ' ');
    return std::ranges::find(starters, base_name(program)) != starters.end();
}

Problem escaped_program(std::string what) {
    return {
        .what = std::move(what),
        .cause =
            "env -i, or a new value of LD_PRELOAD or LD_AUDIT, keeps mpiprof from being loaded into the programs that follow\n"
            "mpiprof also cannot be loaded into a static or setuid program, or into one that fails to start",
        .remedy = "keep the variables, as in LD_PRELOAD=x:$LD_PRELOAD, or set yours with --env NAME=VALUE"};
}

}  // namespace mpiprof
