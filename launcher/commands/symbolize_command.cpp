#include "launcher/commands/command.hpp"

namespace mpiprof {

Command symbolize_command() {
    return {
        .run = [](const Command&, Arguments) -> int { throw Error{{.what = "symbolize is not built yet"}}; }};
}

}  // namespace mpiprof
