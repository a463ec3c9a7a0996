// The probes in a rank's measured.txt, and their sum.
#include "tests/fuzz/fuzz_target.hpp"
#include "wrappers/rundir/patch_lines.hpp"

void mpiprof::fuzz(Bytes input) {
    ProbeTimes sum;
    for (const ProbeLine& probe :
         parse_probe_lines(parse_record(as_text(input))).value_or(std::vector<ProbeLine>{}))
        sum += probe.function.times;
    sum.timed_calls();
}
