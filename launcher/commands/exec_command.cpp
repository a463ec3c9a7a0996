#include "launcher/commands/command.hpp"

namespace mpiprof {

Command exec_command() {
    return {.run = [](const Command&, Arguments) -> int { throw Error{{.what = "exec is not built yet"}}; }};
}

}  // namespace mpiprof
