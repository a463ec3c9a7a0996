#include "launcher/commands/command.hpp"

namespace mpiprof {

Command libs_command() {
    return {.run = [](const Command&, Arguments) -> int { throw Error{{.what = "libs is not built yet"}}; }};
}

}  // namespace mpiprof
