#include "resolver/import/recording.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    Recording recording;
    if (perf_format.recognizes(input)) perf_format.read({.bytes = input}, recording);
}
