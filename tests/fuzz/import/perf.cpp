#include "resolver/import/perf/perf_reader.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    Recording recording;
    if (is_perf_data(input)) read_perf_data({.bytes = input}, recording);
}
