#include "resolver/import/recording.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    Recording recording;
    if (gperftools_format.recognizes(input)) gperftools_format.read({.bytes = input}, recording);
}
