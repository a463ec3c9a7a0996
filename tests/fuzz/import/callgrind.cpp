#include "resolver/import/callgrind/callgrind_reader.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    Recording recording;
    if (is_callgrind_profile(input)) read_callgrind_profile({.bytes = input}, recording);
}
