#include "launcher/commands/command.hpp"

namespace mpiprof {

Command run_command() {
    return {.run = [](const Command&, Arguments) -> int { throw Error{{.what = "run is not built yet"}}; }};
}

}  // namespace mpiprof
