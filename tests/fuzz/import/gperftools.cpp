#include "resolver/import/gperftools/gperftools_reader.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    Recording recording;
    if (is_gperftools_profile(input)) read_gperftools_profile({.bytes = input}, recording);
}
