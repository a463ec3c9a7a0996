#include "launcher/commands/command.hpp"

namespace mpiprof {

Command report_command() {
    return {
        .run = [](const Command&, Arguments) -> int { throw Error{{.what = "report is not built yet"}}; }};
}

}  // namespace mpiprof
