#include "launcher/commands/command.hpp"

namespace mpiprof {

Command resolve_command() {
    return {
        .run = [](const Command&, Arguments) -> int { throw Error{{.what = "resolve is not built yet"}}; }};
}

}  // namespace mpiprof
