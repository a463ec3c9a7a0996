#include "resolver/import/recording.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    Recording recording;
    if (folded_format.recognizes(input)) folded_format.read({.bytes = input}, recording);
}
