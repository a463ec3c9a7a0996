// The lines of measured.txt that hold the instances of MPI calls.
#include <cstdlib>

#include "tests/fuzz/fuzz_target.hpp"
#include "wrappers/rundir/instance_lines.hpp"

void mpiprof::fuzz(Bytes input) {
    std::optional<InstanceLines> lines = parse_instance_lines(parse_record(as_text(input)));
    if (!lines) return;
    thin_instances(lines->sample, 65'536);
    shorten_steps(lines->sample, 65'536);
    drop_unused_paths(*lines);
    Record again;
    add_instance_lines(again, *lines);
    if (!parse_instance_lines(again)) std::abort();
}
