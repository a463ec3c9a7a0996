#include "resolver/import/recording.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    Recording recording;
    if (massif_format.recognizes(input)) massif_format.read({.bytes = input}, recording);
}
